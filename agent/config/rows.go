package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Row is one plugin and its settings.
type Row struct {
	ID       string    `yaml:"id"`
	Name     string    `yaml:"name"`
	Disabled bool      `yaml:"disabled,omitempty"`
	Inject   []string  `yaml:"inject,omitempty,flow"` // services to wait for, besides the plugin's own needs
	Config   yaml.Node `yaml:"config,omitempty"`

	layers []string // the names of the layers that inserted or changed it
}

// patch is one item of a patch file: rows to add, or keys to replace in one row.
type patch struct {
	Insert   []Row     `yaml:"insert"`
	ID       string    `yaml:"id"`
	Name     string    `yaml:"name"` // if given, it must be the row's name; it does not rename the row
	Disabled *bool     `yaml:"disabled"`
	Inject   []string  `yaml:"inject"`
	Config   yaml.Node `yaml:"config"`
}

// Composition is the list of rows that the layers so far make.
type Composition struct {
	Rows     []Row
	Warnings []string
	defaults map[string]yaml.Node // by plugin: the settings of its row in the base layer
}

// Apply adds a layer: a YAML list of patches.
func (c *Composition) Apply(layer string, text []byte) error {
	var patches []patch
	if err := decodeStrictly(text, &patches); err != nil {
		return fmt.Errorf("%s: %w", layer, err)
	}
	for i, p := range patches {
		if err := c.apply(layer, p); err != nil {
			return fmt.Errorf("%s: item %d: %w", layer, i+1, err)
		}
	}
	return nil
}

func (c *Composition) apply(layer string, p patch) error {
	if (p.ID == "") == (p.Insert == nil) {
		return errors.New("give either `id` or `insert`")
	}
	for _, row := range p.Insert {
		if row.ID == "" || row.Name == "" || c.row(row.ID) != nil {
			return errors.New("an inserted row needs a name, and an id that no other row has")
		}
		if _, known := c.defaults[row.Name]; !known && layer == baseLayer {
			if c.defaults == nil {
				c.defaults = map[string]yaml.Node{}
			}
			c.defaults[row.Name] = row.Config
		}
		row.layers = []string{layer}
		c.Rows = append(c.Rows, row)
	}
	if p.Insert != nil {
		return nil
	}
	row := c.row(p.ID)
	switch {
	case row == nil && dependsOnProfile(p.ID):
		warning := fmt.Sprintf("%s: the patch for row %q is skipped: this profile has no such row", layer, p.ID)
		c.Warnings = append(c.Warnings, warning)
		return nil
	case row == nil:
		// A warning is not enough: dsh would run without the rules that the user meant, or with another model.
		return fmt.Errorf("no row has the id %q (--dump-default-config lists them)", p.ID)
	case p.Name != "" && p.Name != row.Name:
		return fmt.Errorf("row %q has the name %q, not %q", p.ID, row.Name, p.Name)
	}
	if p.Disabled != nil {
		row.Disabled = *p.Disabled
	}
	if p.Inject != nil {
		row.Inject = p.Inject
	}
	if !p.Config.IsZero() {
		row.Config = p.Config
	}
	row.changedBy(layer)
	return nil
}

// dependsOnProfile reports whether an id is of a row that one profile may have and another lack.
func dependsOnProfile(id string) bool {
	return strings.HasPrefix(id, InstalledPrefix) || id == "prompt-headless" || id == "prompt-interactive"
}

func (c *Composition) row(id string) *Row {
	if at := slices.IndexFunc(c.Rows, func(r Row) bool { return r.ID == id }); at >= 0 {
		return &c.Rows[at]
	}
	return nil
}

func (r *Row) changedBy(layer string) {
	if !slices.Contains(r.layers, layer) {
		r.layers = append(r.layers, layer)
	}
}

// Set changes one setting in every row of a plugin, and keeps the others. Flags and variables use it.
func (c *Composition) Set(layer, plugin, key string, value any) error {
	for i := range c.Rows {
		row := &c.Rows[i]
		if row.Name != plugin {
			continue
		}
		var settings map[string]any
		if err := row.decode(&settings); err != nil {
			return err
		}
		if settings == nil {
			settings = map[string]any{}
		}
		settings[key] = value
		row.Config = yaml.Node{}
		if err := row.Config.Encode(settings); err != nil {
			return err
		}
		row.changedBy(layer)
	}
	return nil
}

// Decode fills into with the plugin's defaults, and then the row's settings.
func (c *Composition) Decode(row Row, into any) error {
	if defaults := c.defaults[row.Name]; !defaults.IsZero() {
		if err := defaults.Decode(into); err != nil {
			return err
		}
	}
	onlyDefaults := len(row.layers) == 1 && row.layers[0] == baseLayer
	if row.Config.IsZero() || onlyDefaults {
		return nil
	}
	return row.decode(into)
}

var lineNumber = regexp.MustCompile(`line \d+: `)

func (r Row) decode(into any) error {
	// Only a Decoder refuses unknown keys, and it takes text.
	text, err := yaml.Marshal(&r.Config)
	if err == nil && bytes.Contains(text, []byte("!!js")) {
		err = errors.New("dsh does not evaluate !!js expressions: write the value")
	}
	if err == nil {
		err = decodeStrictly(text, into)
	}
	if err != nil {
		// The line numbers are those of the text made above, and not of the user's file.
		problem := lineNumber.ReplaceAllString(err.Error(), "")
		return fmt.Errorf("%s: row %q: %s", r.layers[len(r.layers)-1], r.ID, problem)
	}
	return nil
}

// Dump writes the rows as YAML. A comment above each group of rows names the layers that they come from.
func (c *Composition) Dump(w io.Writer) error {
	var text bytes.Buffer
	for i, row := range c.Rows {
		if i == 0 || !slices.Equal(row.layers, c.Rows[i-1].layers) {
			fmt.Fprintf(&text, "# == %s\n", strings.Join(row.layers, " + "))
		}
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode([]Row{row}), encoder.Close()); err != nil {
			return err
		}
	}
	_, err := text.WriteTo(w)
	return err
}
