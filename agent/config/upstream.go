package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// DeepSeek Harness, called upstream here, keeps its settings in the same home and the same patch files as dsh. Its rows
// are listed by name, so that they can be skipped while a misspelt row of dsh's stays an error. The lists are those of
// its versions 0.1.0-rc.8 and 0.1.1-rc.2.

const upstreamScope = "@deepseek-ai/"

var upstreamRows = strings.Fields(`
	agent agent-default-model agent-instructions agent-loop agent-presets api-gateway api-remotes approval
	attachment-local bash-sandbox client-hmr client-runtime code-runtime command-compact command-feedback command-goal
	commands compaction-basic connection cordis-client-runner cordis-host-runner credentials directory-picker
	file-reference-local fs-observation-policy fs-sandbox goal goal-round-driver headless-runner headless-startup hmr
	jobs llm llm-deepseek llm-pi-ai llm-retry locale message-feedback modules plan-mode plugin-inventory pwsh-sandbox
	repeat-tool-reminder sandbox-policy session-checkpoint-policy session-log-download session-persistence-jsonl
	session-projection session-projection-cache session-query-sqlite session-reference session-stats
	session-telemetry-otel session-title session-title-llm settings shell-env skill skill-badge skill-filesystem
	spill-local spill-policy storage storage-domain storage-json subagent subagent-fork-in-process
	subagent-spawn-in-process subprocess system-prompt timeout-policy timer token-meter tool-fs-search tool-jobs
	tool-pwsh tool-result-pruner tool-skill tool-str-replace-editor tool-subagent tool-subagent-control
	tool-subagent-fork tool-subagent-list-agents tool-subagent-report tools typert typert-gateway typert-loader
	user-questions web web-runtime web-search-deepseek web-startup webserver workflow-worker-thread workspace`)

// upstreamSettings lists the settings that show a patch to be upstream's where its id does not. Both programs have
// these rows, except for "permission", which may be a misspelling of dsh's "permissions".
var upstreamSettings = map[string]string{
	"permission": "presets defaultPreset",
	"sandbox":    "runnerCommand runnerFailureSignatures probeTimeoutMs",
	"tool-bash":  "enableRunInBackground",
	"tool-fs":    "readLimit readMaxLineLength readMaxBytes readStreamMinSize",
	"tool-goal":  "blockedAfterConsecutiveRounds",
	"tool-ralph": "subagentProvider maxRounds maxHandoffChars maxResultChars",
	"tool-todo":  "allowParallelInProgress",
	"tool-web": "search fetch searchMaxResults searchMaxQueries " +
		"fetchTimeoutMs searchTimeoutMs fetchMaxOutputChars",
	"tool-workflow": "toolName maxResultChars",
}

// upstream gathers what has been passed over, for one warning.
type upstream struct{ skipped []string }

// filter returns a patch file without upstream's items. If it has none, or is malformed, the text is returned as it is.
func (u *upstream) filter(c *Composition, text []byte) []byte {
	document, err := parseYAML(text)
	if err != nil || len(document.Content) == 0 || document.Content[0].Kind != yaml.SequenceNode {
		return text
	}
	list := document.Content[0]
	before := len(u.skipped)
	var inserted []string // dsh's own rows from this file, whatever their ids
	list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool {
		id := field(item, "id").Value
		if rows := field(item, "insert"); len(rows.Content) > 0 {
			rows.Content = slices.DeleteFunc(rows.Content, func(row *yaml.Node) bool {
				if !isPackage(field(row, "name").Value) {
					inserted = append(inserted, field(row, "id").Value)
					return false
				}
				u.skipped = append(u.skipped, field(row, "id").Value)
				return true
			})
			return len(rows.Content) == 0
		}
		isSet := func(key string) bool { return !field(field(item, "config"), key).IsZero() }
		ourRow := c.row(id) != nil || slices.Contains(inserted, id)
		theirRow := !ourRow && u.has(id)
		theirPlugin := isPackage(field(item, "name").Value)
		theirSetting := slices.ContainsFunc(strings.Fields(upstreamSettings[id]), isSet)
		theirs := theirRow || theirPlugin || theirSetting
		if theirs {
			u.skipped = append(u.skipped, id)
		}
		return theirs
	})
	own, err := yaml.Marshal(document)
	if len(u.skipped) == before || err != nil {
		return text
	}
	return own
}

// has reports whether an id is that of one of upstream's rows, or of a package that has been skipped.
func (u *upstream) has(id string) bool {
	// An installed package's row is mostly named after it, as pets is for dsh-pets.
	named := func(name string) bool {
		return name == id || strings.HasSuffix(name, "-"+id) || strings.HasSuffix(name, "/"+id)
	}
	builtIn := slices.Contains(upstreamRows, id) || strings.HasPrefix(id, "ui-")
	installed := upstreamSettings[id] == "" && slices.ContainsFunc(u.skipped, named)
	return builtIn || installed
}

// isPackage reports whether a plugin's name is one that Node would load. dsh's own are plain words.
func isPackage(name string) bool {
	return strings.ContainsAny(name, "@/.:") || strings.Contains(name, "dsh-") || strings.Contains(name, "cordis-")
}

// field returns the value of a mapping's key, or an empty node.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

func (u *upstream) warning(ownFile string) string {
	return fmt.Sprintf("these settings are DeepSeek Harness's, and are not read: %s. "+
		"dsh's own go in %s; once that exists, this is not said again",
		strings.Join(slices.Compact(slices.Sorted(slices.Values(u.skipped))), ", "), ownFile)
}
