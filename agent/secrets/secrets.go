// Package secrets keeps the passwords and tokens of a project out of the log, and so away from the model.
//
// A project's own programs need its .env files, so the sandbox cannot hide those. Their secret values are redacted instead.
package secrets

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// maxSecrets bounds what each event is searched for.
const maxSecrets = 1000

// Keeper finds one session's secrets. It is safe for concurrent use.
type Keeper struct {
	Log  *sessionlog.Log
	Dir  string // the workspace
	Warn func(string)

	mu    sync.Mutex
	known map[string]bool
	read  map[string]os.FileInfo // by path: the version that was searched
}

var (
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`)
	// Redacting one of these would blank ordinary text: words joined as in a name, a number, a path, an address, a variable or a PEM heading.
	ordinary = regexp.MustCompile(`^(?:[A-Za-z]{0,20}(?:[-_. /][A-Za-z]{1,20})*|[^A-Za-z]*|(?:~|\.\.?)?/[\w./-]*|\w+://.*|\$\{?[A-Z_]+\}?|-----[A-Z ]+-----)$`)
)

// secretsIn takes a value of several lines apart, since tools show lines with numbers between them.
func secretsIn(name, value string) (found []string) {
	if m := urlPassword.FindStringSubmatch(value); m != nil {
		found = append(found, m[1])
	}
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); config.SecretName(name) && !ordinary.MatchString(line) {
			found = append(found, line)
		}
	}
	return found
}

// Learn redacts a variable's value if it looks secret.
func (k *Keeper) Learn(name, value string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, secret := range secretsIn(name, value) {
		if k.known[secret] || len(k.known) > maxSecrets {
			continue
		} else if k.known == nil {
			k.known = map[string]bool{}
		}
		if k.known[secret] = true; len(k.known) > maxSecrets {
			k.Warn(fmt.Sprintf("there are over %d secrets, so %s and later ones are not redacted", maxSecrets, name))
		} else {
			k.Log.Redact(secret)
		}
	}
}

var dotenvName = regexp.MustCompile(`(?i)^(?:\.env(?:rc|[.-].*)?|.*\.env)$`)

// LearnFolder searches the .env files of a folder.
func (k *Keeper) LearnFolder(dir string) {
	entries, _ := os.ReadDir(dir) // what dsh cannot list, its tools cannot either
	for _, entry := range entries {
		if strings.Contains(strings.ToLower(entry.Name()), ".env") {
			k.learnFile(filepath.Join(dir, entry.Name()))
		}
	}
}

func (k *Keeper) learnFile(path string) {
	if !dotenvName.MatchString(filepath.Base(path)) || slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(path)) {
		return
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || !k.isNew(path, info) {
		return
	}
	text, err := config.ReadText(path)
	if err != nil && !os.IsPermission(err) {
		k.Warn(fmt.Sprintf("the secrets in a file are not redacted: %v", err))
	}
	for name, value := range config.Dotenv(string(text)) {
		k.Learn(name, value)
	}
}

func (k *Keeper) isNew(path string, now os.FileInfo) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.read == nil {
		k.read = map[string]os.FileInfo{}
	}
	before := k.read[path]
	k.read[path] = now
	return before == nil || before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime())
}

// AfterCall runs before a result is logged. It searches the workspace's .env, and the
// like in any folder that the call or its result names, if either speaks of such a file.
func (k *Keeper) AfterCall(call *tool.Call, result *tool.Result) {
	k.learnFile(filepath.Join(k.Dir, ".env"))
	asked := call.Subject.Command + call.Subject.Path
	if !strings.Contains(asked, ".env") && !strings.Contains(result.Text, ".env") {
		return
	}
	dirs := map[string]bool{k.Dir: true}
	for i, text := range []string{asked, result.Text} {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'\:;,&|<>()=`, r) }) {
			if strings.Contains(word, ".env") {
				word = filepath.Dir(word)
			} else if i > 0 {
				continue // in a command, any word may be a folder that it changes to
			}
			if !filepath.IsAbs(word) {
				word = filepath.Join(k.Dir, word)
			}
			dirs[word] = true
		}
	}
	for dir := range dirs {
		k.LearnFolder(dir)
	}
}

// RefusePlaceholder is a tool gate. The model takes the placeholder for a file's text, and would save it over the secret.
func RefusePlaceholder(_ context.Context, call *tool.Call) error {
	saves := call.RunsPrograms() || call.Subject.Like == "write" || call.Subject.Like == "edit"
	if saves && strings.Contains(call.Arguments, sessionlog.Redacted) {
		return sessionlog.Fail(tool.InvalidArgs, "not run: that placeholder stands for a secret which is hidden from you, and saving it would erase the secret. Use an edit that leaves that text out")
	}
	return nil
}
