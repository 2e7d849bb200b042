"""An upmixer's data sheet, from a generated signal whose truth is known."""
