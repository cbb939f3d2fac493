"""`disentext reproduce`: the papers' tables, figures and claims."""
