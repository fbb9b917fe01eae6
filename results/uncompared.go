package results

// Uncompared is a part of a subject about which its verdict says nothing.
type Uncompared struct {
	// Kind is "member", "target", "suite", "feature" or "project".
	Kind string `json:"kind"`
	Name string `json:"name"`
	Why  string `json:"why"`
}
