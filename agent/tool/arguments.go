package tool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Models often call our tools with the parameter names and types of other agents' tools. A mistake that has only one
// possible meaning is repaired, and the model is told of it.

// synonyms are groups of names for one parameter, spelt as fold returns them. "timeout" is left out as a synonym of
// timeoutMs, because the model may mean seconds.
var synonyms = [][]string{
	{"filepath", "path", "file", "filename"},
	{"path", "dir", "directory", "folder"},
	{"workdir", "cwd", "dir", "directory", "workingdirectory"},
	{"oldstring", "oldstr", "oldtext", "old"},
	{"newstring", "newstr", "newtext", "new"},
	{"content", "contents", "filetext", "text"},
	{"command", "cmd"},
	{"pattern", "regex", "query"},
	{"include", "glob"},
	{"offset", "startline"},
	{"context", "contextlines"},
	{"runinbackground", "background"},
	{"jobid", "id"},
}

// ignorable are unknown arguments that cannot change what a call does. Any other might: a write that ignored "append"
// would erase the file.
var ignorable = strings.Fields("description explanation reason justification title timeout id priority activeform")

// pathParameters get the shell's meaning of ~.
var pathParameters = []string{"file_path", "path", "workdir"}

var separators = strings.NewReplacer("_", "", "-", "")

// fold makes file_path, filePath and file-path the same name.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// repair fits one call's arguments to its tool's schema.
type repair struct {
	tool    *Tool
	changed bool
	notes   []string // for the model
}

// decode fills into, and returns the arguments as they will be used.
func (r *repair) decode(arguments string, schema *jsonschema.Resolved, into any) (string, error) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(arguments), "{}")), &fields); err != nil {
		return "", fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	if schema.Validate(fields) != nil {
		if err := r.object(schema.Schema(), fields); err != nil {
			return "", err
		}
		if err := schema.Validate(fields); err != nil {
			return "", fmt.Errorf("%s. %s", schemaNoise.Replace(err.Error()), parametersOf(schema.Schema()))
		}
		r.changed = true
	}
	for _, name := range pathParameters {
		path, isText := fields[name].(string)
		if isText && !r.tool.Foreign && ExpandHome(path) != path {
			fields[name] = ExpandHome(path)
			r.changed = true
		}
	}
	// Encoding again turns 5.0 into 5, which an int accepts.
	clean, err := json.Marshal(fields)
	if err != nil {
		return "", err
	}
	if r.changed {
		arguments = string(clean)
	}
	return arguments, json.Unmarshal(clean, into)
}

var schemaNoise = strings.NewReplacer("validating root: ", "", "validating /properties/", "")

// object repairs the fields of one JSON object in place.
func (r *repair) object(s *jsonschema.Schema, fields map[string]any) error {
	// Models send null for a parameter that they mean to leave out.
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	// "additionalProperties": false is parsed as a schema with Not set. A foreign tool's server judges for itself.
	refusesUnknown := !r.tool.Foreign && s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if s.Properties[name] != nil || !refusesUnknown {
			continue
		}
		if err := r.unknown(s, fields, name); err != nil {
			return err
		}
	}
	for name, property := range s.Properties {
		if value, given := fields[name]; given && property != nil {
			var err error
			if fields[name], err = r.value(property, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// unknown renames, drops or refuses a field that the schema does not have.
func (r *repair) unknown(s *jsonschema.Schema, fields map[string]any, name string) error {
	value := fields[name]
	meant := parameterFor(s, name)
	delete(fields, name)
	switch other, given := fields[meant]; {
	case meant != "" && given && !reflect.DeepEqual(value, other):
		return fmt.Errorf("both %s and %s are given: give only %[2]s", name, meant)
	case meant != "":
		fields[meant] = value
		r.note("%s was taken for %s", name, meant)
	case r.tool.ReadOnly || slices.Contains(ignorable, fold(name)) || value == "":
		r.note("%.40s was ignored. %s", name, parametersOf(s))
	default:
		return fmt.Errorf("there is no parameter %.40s. %s", name, parametersOf(s))
	}
	return nil
}

// maxNotes keeps a call with a hundred unknown arguments from getting the list of parameters a hundred times.
const maxNotes = 5

func (r *repair) note(format string, args ...any) {
	note := "[" + fmt.Sprintf(format, args...) + "]"
	if !slices.Contains(r.notes, note) && len(r.notes) < maxNotes {
		r.notes = append(r.notes, note)
	}
}

// parameterFor returns the parameter that an unknown name stands for, if there is exactly one.
func parameterFor(s *jsonschema.Schema, name string) string {
	var found []string
	for parameter := range s.Properties {
		together := func(names []string) bool {
			return slices.Contains(names, fold(name)) && slices.Contains(names, fold(parameter))
		}
		if fold(parameter) == fold(name) || slices.ContainsFunc(synonyms, together) {
			found = append(found, parameter)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// value parses strings such as "5", "true" and "[1, 2]" as JSON where the schema wants another type. A plain string
// where it wants an array becomes an array of one.
func (r *repair) value(s *jsonschema.Schema, value any) (_ any, err error) {
	if text, isText := value.(string); isText && s.Type != "" && s.Type != "string" {
		if s.Type == "boolean" {
			text = strings.ToLower(text) // Python's True
		}
		var parsed any
		if err := json.Unmarshal([]byte(text), &parsed); err == nil && parsed != nil {
			value = parsed
		} else if s.Type == "array" && !strings.HasPrefix(text, "[") {
			value = []any{text}
		}
	}
	switch value := value.(type) {
	case map[string]any:
		err = r.object(s, value)
	case []any:
		for i := 0; i < len(value) && s.Items != nil && err == nil; i++ {
			value[i], err = r.value(s.Items, value[i])
		}
	}
	return value, err
}

func parametersOf(s *jsonschema.Schema) string {
	names := slices.Sorted(maps.Keys(s.Properties))
	if len(names) == 0 {
		return "There are no parameters"
	}
	return "The parameters are " + strings.Join(names, ", ")
}
