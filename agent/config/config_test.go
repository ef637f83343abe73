package config

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestKeyIsFoundHoweverTheFileWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("K=sk-1\r\n")
	for _, text := range []string{
		"K=sk-1", "\ufeffK=sk-1\r\n", "A=1\rK=sk-1\r", utf16, "\n\n\texport\tK = 'sk-1'  \n", `K="sk-1" # mine`, "K=sk-1 # mine", "set K=sk-1", "K: sk-1",
		"#K=old\nK=older\nK=sk-1", "source other.sh\nK=sk-1", "A='two\nK=lines'\nK=sk-1", "A=xxxxxxxx\n" + strings.Repeat("A=$A$A\n", 16) + "K=sk-1",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if keys, err := FindKey("K", "", nil, t.TempDir(), dir); keys.Use != "sk-1" || err != nil {
			t.Errorf("%q gave %q, %v", text, keys.Use, err)
		}
	}
}

func TestDotenvExpandsNothing(t *testing.T) {
	if got := maps.Collect(Dotenv("A=x\nB=$A${HOME}#y")); got["B"] != "$A${HOME}#y" {
		t.Error(got)
	}
}

func TestCostlyOrMisindentedYAMLIsRefused(t *testing.T) {
	keys, bomb := "", "a0: &a0 [x, x]"
	for i := range maxKeys + 1 {
		keys += fmt.Sprintf("k%d: 1, ", i)
	}
	for i := range 40 {
		bomb += fmt.Sprintf(", a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
	}
	for want, settings := range map[string]string{
		"given twice": "{" + strings.Repeat("a: 1, ", 500) + "}", "over 1000 keys": "{" + keys + "}", "excessive aliasing": "{" + bomb + "}",
		"max depth": strings.Repeat("[", 20_000), "not tabs": "\n\tmodel: x", "more than one": "{}\n---\n[",
	} {
		if err := compose("- id: model\n  config: " + settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %.200v", want, err)
		}
	}
}

// compose takes a patch through all that a start does with one.
func compose(patch string) error {
	c := &Composition{}
	if err := c.Apply(baseLayer, []byte("- insert: [{id: model, name: model, config: {a: 1}}]")); err != nil {
		return err
	}
	if err := c.Apply("patch", []byte(patch)); err != nil {
		return err
	}
	if err := c.Set("flag", "model", "model", "m"); err != nil {
		return err
	}
	for _, row := range c.Rows {
		if err := c.Decode(row, new(any)); err != nil {
			return err
		}
	}
	return c.Dump(io.Discard)
}

func FuzzPatch(f *testing.F) {
	f.Add("- id: model\n  config: &a {b: [1, !!js x]}\n- insert: [{id: x, name: y, inject: [z], config: {<<: *a}}]\n- {id: x, disabled: true}")
	f.Fuzz(func(t *testing.T, patch string) {
		if err := compose(patch); err != nil && err.Error() == "" {
			t.Error("refused without a reason")
		}
	})
}

func FuzzDotenv(f *testing.F) {
	f.Add("export A=\"x\\\"\ny\" # z\nB='\nC=`d`", "v # w")
	f.Fuzz(func(t *testing.T, before, value string) {
		for name, value := range Dotenv(before) {
			if !strings.Contains(before, name) || !strings.Contains(before, value) {
				t.Errorf("made up %q=%q", name, value)
			}
		}
		if got := maps.Collect(Dotenv("K='" + value + "'\n"))["K"]; got != value && !strings.Contains(value, "'") {
			t.Errorf("%q came back as %q", value, got)
		}
	})
}
