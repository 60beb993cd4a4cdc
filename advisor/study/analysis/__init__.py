"""The empirical study: from stored records to its page and figures."""
