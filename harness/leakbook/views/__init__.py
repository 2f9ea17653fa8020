"""Results as notebooks and commands show them. A view only lays data out: it never measures or writes."""
