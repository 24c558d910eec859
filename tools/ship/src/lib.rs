//! Ships buffered rows from nodes to a portal.
