"""Systems to compare: folders of renders, external commands and open upmixers."""
