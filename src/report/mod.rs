//! HTML, CSV, JUnit and terminal text.
