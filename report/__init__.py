"""Every sentence about results, and each medium: the page, the terminal, Markdown and JUnit."""
