package main

import "testing"

// valueOf(f())(t) is what f returned, or ends the test with its error.
func valueOf[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
