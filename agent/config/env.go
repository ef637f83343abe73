package config

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Env is the environment that dsh was started with.
type Env map[string]string

// TakeEnv returns the process's environment, and conceals the variables whose names suggest a secret.
func TakeEnv() Env {
	env := Env{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	env.EncryptText(func(name, _ string) bool { return SecretName(name) })
	return env
}

// EncryptText takes variables out of the process's own environment, though not out of e.
// A program that some library starts then does not inherit them, and none can read them in /proc.
func (e Env) EncryptText(secret func(name, value string) bool) {
	var entries []string
	for name, value := range e {
		if _, set := os.LookupEnv(name); set && secret(name, value) {
			os.Unsetenv(name)
			entries = append(entries, name+"="+value)
		}
	}
	if entries != nil {
		blankInProc(entries)
	}
}

// blankInProc overwrites entries in the block that the kernel shows as /proc/PID/environ,
// which unsetting leaves as it was. Where there is no /proc, nobody can read it there either.
func blankInProc(entries []string) {
	const envStartField = 47 // counted from the field after the program's name
	stat, _ := os.ReadFile("/proc/self/stat")
	block, _ := os.ReadFile("/proc/self/environ")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	if len(fields) <= envStartField {
		return
	}
	address, err := strconv.ParseInt(fields[envStartField], 10, 64)
	for entry := range bytes.SplitSeq(block, []byte{0}) {
		if err == nil && slices.Contains(entries, string(entry)) {
			_, err = memory.WriteAt(make([]byte, len(entry)), address)
		}
		address += int64(len(entry)) + 1
	}
}

// SecretName reports whether a variable's name suggests a secret.
func SecretName(name string) bool {
	name = strings.ToUpper(name)
	// Such as GIT_CONFIG_KEY_0, which names a setting; git fails if it is missing.
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	return secretWords.MatchString(name)
}

var secretWords = regexp.MustCompile(`KEY|SECRET|TOKEN|PASSW(OR)?D|PASSPHRASE|_(PASS|PAT|PWD)$`)

// ForChildren returns the environment for programs that dsh starts. It leaves out dsh's own settings and names that
// suggest a secret, unless they are in keep. It never includes a variable that holds the API key.
func (e Env) ForChildren(keep []string, holdsKey func(name, value string) bool) []string {
	var entries []string
	for name, value := range e {
		private := SecretName(name) || strings.HasPrefix(name, "DSH_")
		if (!private || slices.Contains(keep, name)) && !holdsKey(name, value) {
			entries = append(entries, name+"="+value)
		}
	}
	slices.Sort(entries)
	return entries
}

// Home returns $DSH_HOME, by default ~/.dsh.
func (e Env) Home() (string, error) {
	if home := e["DSH_HOME"]; home != "" {
		return filepath.Abs(home)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("set HOME or DSH_HOME, so that dsh has somewhere to keep sessions")
	}
	return filepath.Join(home, ".dsh"), nil
}
