package team

import (
	"slices"
	"strings"
	"testing"
)

func FuzzTasks(f *testing.F) {
	f.Add("\ufeff@a: one\n\tmore\n\n# not this\n@b\ntwo")
	f.Fuzz(func(t *testing.T, list string) {
		if lf, crlf := ParseTasks(list), ParseTasks(strings.ReplaceAll(list, "\n", "\r\n")+"\r\n"); !slices.Equal(lf, crlf) {
			t.Errorf("LF gives %q, and CRLF %q", lf, crlf)
		}
	})
}
