package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxKeys bounds one mapping, since the decoder compares each of its keys with every other.
const maxKeys = 1000

var tabIndent = regexp.MustCompile(`(?m)^ *\t`)

// DecodeYAML is yaml.Unmarshal, at a cost that grows only with the text's length.
func DecodeYAML(text []byte, into any) error {
	document, err := parseYAML(text)
	if err != nil {
		return err
	}
	return document.Decode(into)
}

func parseYAML(text []byte) (*yaml.Node, error) {
	var document yaml.Node
	err := yaml.Unmarshal(text, &document)
	if err != nil && tabIndent.Match(text) {
		return nil, fmt.Errorf("%w (YAML is indented with spaces, not tabs)", err)
	}
	if err != nil {
		return nil, err
	}
	return &document, checkKeys(&document)
}

// checkKeys stops at the first repeated key. The decoder would report every pair of them.
func checkKeys(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: a mapping has over %d keys", n.Line, maxKeys)
	}
	keys := map[string]bool{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if keys[child.Value] {
				return fmt.Errorf("line %d: the key %q is given twice", child.Line, child.Value)
			}
			keys[child.Value] = true
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

var goTypes = regexp.MustCompile(`field (\S+) not found in type .*`)

// decodeStrictly also refuses unknown keys, and a second document.
func decodeStrictly(text []byte, into any) error {
	if _, err := parseYAML(text); err != nil {
		return err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(into)
	if err == nil {
		if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
			return errors.New("it holds more than one YAML document")
		}
	}
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		message := goTypes.ReplaceAllString(mismatch.Errors[0], "unknown key $1")
		return errors.New(strings.Replace(message, "[]config.patch", "a list of patches", 1))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
