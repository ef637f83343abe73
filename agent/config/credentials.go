package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v3"
)

// CredentialsPath is where SaveKey keeps keys.
func CredentialsPath(home string) string { return filepath.Join(home, credentialsName) }

// KeySaved reports whether the credentials file has this key.
func KeySaved(name, home string) bool {
	key, _ := fromCredentials(CredentialsPath(home), name) // FindKey reports what is wrong with the file
	return key != ""
}

// SaveKey puts a key in the credentials file, and leaves the rest of that as it is.
func SaveKey(name, key, home string) error {
	key = strings.TrimSpace(key)
	path := CredentialsPath(home)
	if key == "" {
		return errors.New("no key was given")
	}
	if err := checkKey(name, key); err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if _, err := fromCredentials(path, name); err != nil {
		return err
	}
	text, err := ReadText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	// A new file gets the flat layout, `NAME: key`, and an existing file keeps its layout. DeepSeek Harness shares the
	// file: its rc.8 cannot start with any other layout, and its later versions convert the flat one.
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	refs := document.Content[0]
	if !field(refs, "version").IsZero() {
		refs = valueOf(refs, "refs")
	}
	if refs.Kind != yaml.MappingNode {
		*refs = yaml.Node{Kind: yaml.MappingNode}
	}
	valueOf(refs, name).SetString(key)
	if text, err = yaml.Marshal(&document); err != nil {
		return err
	}
	return replaceFile(path, text)
}

// valueOf returns the node under a key of a mapping, which it adds if need be.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	value := &yaml.Node{}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

// replaceFile leaves the old content or the new, readable by the user alone. It writes through a link.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// fromCredentials returns a key from the credentials file. Its errors leave out the parser's own message, which could
// quote a key.
func fromCredentials(path, name string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil
	}
	text, err := ReadText(path)
	if err != nil {
		return "", err
	}
	var file struct {
		Version int
		Refs    map[string]string
	}
	err = DecodeYAML(text, &file)
	if err == nil && file.Version == 0 {
		err = DecodeYAML(text, &file.Refs) // flat, as DeepSeek Harness rc.8 has it
	}
	if err != nil || file.Version != 0 && file.Version != 1 {
		return "", fmt.Errorf(
			"%s must be YAML with a `NAME: key` on each line, or with `version: 1` and `refs: {NAME: key}`", path)
	}
	if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		err = fmt.Errorf("other users can read %s: run chmod 600 on it", path)
	}
	return file.Refs[name], err
}
