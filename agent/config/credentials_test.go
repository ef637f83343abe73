package config

import (
	"os"
	"strings"
	"testing"
)

func TestSavingAKeyKeepsTheRestOfTheFile(t *testing.T) {
	for _, before := range []string{
		"", "version: 1\nrefs:\n", "\ufeffversion: 1\r\n# mine\r\nrefs: {A: one, K: old}\r\nrecords: {x: y}\r\n",
	} {
		home := t.TempDir()
		if before != "" {
			if err := os.WriteFile(CredentialsPath(home), []byte(before), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if err := SaveKey("K", " 123:{#\n", home); err != nil {
			t.Fatal(err)
		}
		if keys, err := FindKey("K", "", nil, home, home); keys.Use != "123:{#" || err != nil {
			t.Errorf("%q gave %q, %v", before, keys.Use, err)
		}
		after, _ := os.ReadFile(CredentialsPath(home))
		for _, kept := range []string{"# mine", "A: one", "x: y"} {
			if strings.Contains(before, kept) && !strings.Contains(string(after), kept) {
				t.Errorf("%q is gone from %q", kept, after)
			}
		}
		if SaveKey("K", "two words", home) == nil || SaveKey("K", " ", home) == nil {
			t.Error("saved what is no key")
		}
	}
}

func TestFlatCredentialsAreReadAndStayFlat(t *testing.T) {
	for _, before := range []string{"", "{}\n", "A: one\n"} {
		home := t.TempDir()
		if err := os.WriteFile(CredentialsPath(home), []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := SaveKey("K", "two", home); err != nil {
			t.Fatal(err)
		}
		keys, err := FindKey("K", "", nil, home, home)
		after, _ := os.ReadFile(CredentialsPath(home))
		if keys.Use != "two" || err != nil || strings.Contains(string(after), "version") ||
			KeySaved("A", home) != (before == "A: one\n") {
			t.Errorf("%q became %q, and gave %q, %v", before, after, keys.Use, err)
		}
	}
}
