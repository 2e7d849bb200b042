"""Tables and pages, as pure functions of `Results`."""
