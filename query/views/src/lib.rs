//! Models of signals: interpolation, regression, and the algebra of the functions that they give.
