package check

// MaxCrateSize is that of the registry client which the checker's builds use.
func (c *Checker) MaxCrateSize() int64 { return c.registry.MaxCrateSize }
