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
	Redact func(...string)
	Dir    string // the workspace
	Warn   func(string)

	mu    sync.Mutex
	known map[string]bool
	read  map[string]os.FileInfo // by path: the version that was searched
}

var (
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`)
	// Redacting one of these would blank ordinary text: words joined as in a name, a number, a path, an address, a variable or a PEM heading.
	ordinary = regexp.MustCompile(`^(?:[A-Za-z]{0,20}(?:[-_. /][A-Za-z]{1,20})*|[^A-Za-z]*|(?:~|\.\.?)?/[\w./-]*|\w+://.*|\$\{?[A-Z_]+\}?|-----[A-Z ]+-----)$`)
	// A word or a number is a secret under one of these names, as it is not under MAX_TOKENS.
	passwordName = regexp.MustCompile(`(?i)(PASSW(OR)?D|PASSPHRASE|SECRET|_PASS|_PWD)$`)
	noPassword   = regexp.MustCompile(`(?i)^(?:|true|false|[$/~].*)$`)
	// credential finds what follows the scheme in an Authorization header.
	credential = regexp.MustCompile(`(?i)\b(?:Bearer|Basic|Token) +([\w.~+/=-]+)`)
	headerName = regexp.MustCompile(`(?i)AUTH|COOKIE|CREDENTIAL`)
	npmToken   = regexp.MustCompile(`(?m)_(?:authToken|auth|password)[ \t]*=[ \t]*["']?([^\s"']+)`)
)

// secretsIn takes a value of several lines apart, since tools show lines with numbers between them.
func secretsIn(name, value string) (found []string) {
	if m := urlPassword.FindStringSubmatch(value); m != nil {
		if len(m[1]) < sessionlog.MinSecret && !ordinary.MatchString(m[1]) {
			m[1] = m[0] // too short to be told from other text by itself
		}
		found = append(found, m[1])
	}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if config.SecretName(name) && !ordinary.MatchString(line) {
			found = append(found, line)
		}
	}
	return found
}

// OfServer returns the secrets in a variable or header that the user gives an MCP server.
func OfServer(name, value string) (found []string) {
	if headerName.MatchString(name) {
		name = "SECRET"
	}
	for _, m := range credential.FindAllStringSubmatch(value, -1) {
		found = append(found, m[1])
	}
	return append(found, secretsIn(name, value)...)
}

// withName returns the texts that give away a secret which is too short, or too ordinary, to be redacted by itself.
func withName(a config.Assignment) []string {
	plain := ordinary.MatchString(a.Value)
	isPassword := passwordName.MatchString(a.Name) && !noPassword.MatchString(a.Value)
	if plain && isPassword || !plain && len(a.Value) < sessionlog.MinSecret && config.SecretName(a.Name) {
		return []string{a.Written, a.Name + "=" + a.Value}
	}
	return nil
}

// Learn redacts a variable's value if it looks secret.
func (k *Keeper) Learn(name, value string) { k.add(name, secretsIn(name, value)) }

func (k *Keeper) add(name string, secrets []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, secret := range secrets {
		if k.known[secret] || len(k.known) > maxSecrets {
			continue
		} else if k.known == nil {
			k.known = map[string]bool{}
		}
		k.known[secret] = true
		if len(k.known) > maxSecrets {
			k.Warn(fmt.Sprintf("there are over %d secrets, so %s and later ones are not redacted", maxSecrets, name))
		} else {
			k.Redact(secret)
		}
	}
}

var dotenvName = regexp.MustCompile(`(?i)^(?:\.env(?:rc|[.-].*)?|.*\.env)$`)

const npmrcName = ".npmrc"

func speaksOfSecrets(text string) bool {
	return strings.Contains(text, ".env") || strings.Contains(text, npmrcName)
}

// LearnNpmrc searches the .npmrc of a folder. It is not hidden, since npm needs its other settings.
func (k *Keeper) LearnNpmrc(dir string) {
	for _, m := range npmToken.FindAllStringSubmatch(k.readIfNew(filepath.Join(dir, npmrcName)), -1) {
		k.Learn("NPM_TOKEN", m[1])
	}
}

// LearnFolder searches the .env files and the .npmrc of a folder.
func (k *Keeper) LearnFolder(dir string) {
	entries, _ := os.ReadDir(dir) // what dsh cannot list, its tools cannot either
	for _, entry := range entries {
		if strings.Contains(strings.ToLower(entry.Name()), ".env") {
			k.learnFile(filepath.Join(dir, entry.Name()))
		} else if entry.Name() == npmrcName {
			k.LearnNpmrc(dir)
		}
	}
}

func (k *Keeper) learnFile(path string) {
	if !dotenvName.MatchString(filepath.Base(path)) || slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(path)) {
		return
	}
	var weak []string
	for _, a := range config.Assignments(k.readIfNew(path)) {
		k.Learn(a.Name, a.Value)
		weak = append(weak, withName(a)...)
	}
	k.add("those of "+path, notCommitted(k.Dir, weak))
}

func (k *Keeper) readIfNew(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || !k.isNew(path, info) {
		return ""
	}
	text, err := config.ReadText(path)
	if err != nil && !os.IsPermission(err) {
		k.Warn(fmt.Sprintf("the secrets in a file are not redacted: %v", err))
	}
	return string(text)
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

// BeforeCall is a tool gate. A command's long output is saved as it comes, so what it names is searched first.
func (k *Keeper) BeforeCall(_ context.Context, call *tool.Call) error {
	if call.Subject.Command != "" {
		k.AfterCall(call, &tool.Result{})
	}
	return nil
}

// AfterCall runs before a result is logged. It searches the workspace's .env, and the
// like in any folder that the call or its result names, if either speaks of such a file.
func (k *Keeper) AfterCall(call *tool.Call, result *tool.Result) {
	k.learnFile(filepath.Join(k.Dir, ".env"))
	asked := call.Subject.Command + call.Subject.Path
	if !speaksOfSecrets(asked) && !speaksOfSecrets(result.Text) {
		return
	}
	dirs := map[string]bool{k.Dir: true}
	for i, text := range []string{asked, result.Text} {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'\:;,&|<>()=`, r) }) {
			if speaksOfSecrets(word) {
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
