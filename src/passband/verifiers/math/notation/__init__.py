"""Reading LaTeX, Unicode and plain-text maths, and comparing it by meaning."""
