"""What is done to stored runs: plan, verify, export, prune, erase, label and make pairs."""
