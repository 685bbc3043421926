"""Every sentence about results, and each medium: the page, Markdown and JUnit."""
