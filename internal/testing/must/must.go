// Package must is for the set-up of tests, which import it with a dot.
package must

// Must returns value, and panics if there is an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
