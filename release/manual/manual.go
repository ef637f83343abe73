// Package manual writes a program's man pages and shell completions. A program
// links it only when built with the tag manual, and then does nothing else.
package manual

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// WriteAndExit fills the folder that the program's argument names, laid out like /usr/share.
func WriteAndExit(root *cobra.Command) {
	in := func(dir, file string) string {
		dir = filepath.Join(os.Args[1], dir)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			log.Fatal(err)
		}
		return filepath.Join(dir, file)
	}
	name := root.Name()
	root.DisableAutoGenTag = true
	if err := errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Source: "dshfs", Manual: "dshfs manual"}, in("man/man1", "")),
		root.GenBashCompletionFileV2(in("bash-completion/completions", name), true),
		root.GenZshCompletionFile(in("zsh/vendor-completions", "_"+name)),
		root.GenFishCompletionFile(in("fish/vendor_completions.d", name+".fish"), true),
		root.GenPowerShellCompletionFileWithDesc(in("powershell", name+".ps1")),
	); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
