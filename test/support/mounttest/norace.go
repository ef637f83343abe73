//go:build !race

package mounttest

// Race reports whether the tests run under the race detector.
const Race = false
