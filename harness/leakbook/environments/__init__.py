"""What a variant runs in: Python, Node.js, checkouts, patches, and the cache that keeps them."""
