// Package skills offers the model instructions that it loads only when a task calls for them.
//
// Library.scan finds the skills, Library.Notices lists them for the model, and Library.Tool loads one.
package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	maxDescription = 500
	maxCatalogue   = 32_000
)

// Folder is somewhere that skills are kept.
type Folder struct {
	Path string
	// Project, for a repository's own skills, is the root that they may not link out of.
	Project string
}

type skill struct {
	Name        string
	Description string
	NotForModel bool  `yaml:"disable-model-invocation"`
	ForUser     *bool `yaml:"user-invocable"`

	path, body string
	stat       os.FileInfo
	err        error
}

// Library finds skills. Of two with one name, that in the earlier folder counts.
type Library struct {
	Folders []Folder
	Warn    func(string)

	mu     sync.Mutex
	parsed map[string]*skill // by path
	listed bool              // the model has been given a list, so it must be told if that becomes empty
}

// scan returns the valid skills, by name. It reads a file again only if its size or time has changed.
func (l *Library) scan() map[string]*skill {
	l.mu.Lock()
	defer l.mu.Unlock()
	skills := map[string]*skill{}
	parsed := map[string]*skill{}
	for _, folder := range l.Folders {
		entries, _ := os.ReadDir(folder.Path) // most folders do not exist
		for _, entry := range entries {
			path := filepath.Join(folder.Path, entry.Name())
			if !strings.EqualFold(filepath.Ext(path), ".md") {
				path = config.InAnyCase(path, "SKILL.md")
			}
			stat, err := os.Stat(path)
			if err != nil || !stat.Mode().IsRegular() || strings.EqualFold(entry.Name(), "README.md") {
				continue
			}
			s := l.parsed[path]
			if s == nil || !s.stat.ModTime().Equal(stat.ModTime()) || s.stat.Size() != stat.Size() {
				s = &skill{path: path, stat: stat}
				s.err = s.load(folder.Project)
				if s.err != nil {
					l.Warn(fmt.Sprintf("the skill %s is not used: %v", path, s.err))
				}
			}
			parsed[path] = s
			if s.err == nil {
				skills[s.Name] = cmp.Or(skills[s.Name], s)
			}
		}
	}
	l.parsed = parsed
	return skills
}

var (
	frontMatter = regexp.MustCompile(`(?s)^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)`)
	kebabCase   = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
)

func (s *skill) load(project string) error {
	text, err := config.ReadProse(s.path, project)
	if err != nil {
		return err
	}
	return s.parse(text)
}

func (s *skill) parse(text string) error {
	front := frontMatter.FindStringSubmatch(text)
	if front == nil {
		return errors.New("it must open with a name and a description between --- lines")
	}
	if err := config.DecodeYAML([]byte(front[1]), s); err != nil {
		return err
	}
	if !kebabCase.MatchString(s.Name) || len(s.Name) > 64 || strings.TrimSpace(s.Description) == "" {
		return errors.New("it needs a description, and a name of up to 64 small letters, digits and dashes")
	}
	s.body = strings.TrimSpace(text[len(front[0]):])
	return nil
}

func (s *skill) text() string {
	return fmt.Sprintf("The skill %s. Its paths are relative to %s\n\n%s", s.Name, filepath.Dir(s.path), s.body)
}

// Notices offers the catalogue.
func (l *Library) Notices() []loop.Notice {
	var list string
	skills := l.scan()
	for _, name := range slices.Sorted(maps.Keys(skills)) {
		if len(list) > maxCatalogue {
			list += "\nThere are more, for which there is no room here."
			break
		} else if !skills[name].NotForModel {
			list += fmt.Sprintf("\n%s: %s", name, plain.Line(skills[name].Description, maxDescription))
		}
	}
	l.listed = l.listed || list != ""
	if !l.listed {
		return nil
	}
	text := "Skills that you can load:" + cmp.Or(list, " none.")
	return []loop.Notice{{Topic: "skills", Standing: true, Text: text}}
}

// Summary is what a front end shows of a skill. Both texts are one line, and safe in a terminal.
type Summary struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// ForUser returns the skills that /name loads, by name.
func (l *Library) ForUser() (summaries []Summary) {
	skills := l.scan()
	for _, name := range slices.Sorted(maps.Keys(skills)) {
		if s := skills[name]; s.isForUser() {
			summaries = append(summaries, Summary{name, plain.Line(s.Description, maxDescription)})
		}
	}
	return summaries
}

func (s *skill) isForUser() bool { return s.ForUser == nil || *s.ForUser }

// Invoke loads each skill that the user names as /name.
func (l *Library) Invoke(_ context.Context, said string) (loaded []sessionlog.Message, _ error) {
	var skills map[string]*skill
	for word := range strings.FieldsSeq(said) {
		name, slashed := strings.CutPrefix(strings.TrimRight(word, ".,:;!?"), "/")
		if !slashed || !kebabCase.MatchString(name) {
			continue
		}
		if skills == nil {
			skills = l.scan()
		}
		if s := skills[name]; s != nil && s.isForUser() {
			loaded = append(loaded, sessionlog.PluginMessage("skill "+name, s.text()))
			delete(skills, name)
		}
	}
	return loaded, nil
}

type arguments struct {
	Name string `json:"name"`
}

// Tool returns skill.
func (l *Library) Tool() *tool.Tool {
	return tool.New(tool.Tool{
		Name: "skill", ReadOnly: true,
		Description: "Load one of the skills that you were told of, before a task that it fits.",
	}, func(_ context.Context, _ *tool.Call, args arguments) (tool.Result, error) {
		if s := l.scan()[args.Name]; s != nil && !s.NotForModel {
			return tool.Result{Text: s.text()}, nil
		}
		return tool.Result{}, sessionlog.Fail("SKILL_NOT_FOUND", "there is no skill %q for you to load", args.Name)
	})
}
