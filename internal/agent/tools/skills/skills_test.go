package skills

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSkillIsFoundInAnyLetterCase(t *testing.T) {
	dir := t.TempDir()
	for file, name := range map[string]string{"a/skill.md": "a", "b/Skill.MD": "b", "c.MD": "c", "Readme.md": "d"} {
		path := filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("---\nname: "+name+"\ndescription: x\n---"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if found := (&Library{Folders: []Folder{{Path: dir}}}).scan(); len(found) != 3 || found["d"] != nil {
		t.Error(found)
	}
}

func FuzzFrontMatter(f *testing.F) {
	f.Add("---\nname: a-b\ndescription: >\n  c\nuser-invocable: false\nx: &x [1]\ny: *x\n--- \nbody")
	f.Fuzz(func(t *testing.T, text string) {
		var s skill
		if s.parse(text) == nil && (!kebabCase.MatchString(s.Name) || !strings.Contains(text, s.body)) {
			t.Errorf("%+v", s)
		}
	})
}
