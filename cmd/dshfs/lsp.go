package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/dshfs/dshfs/internal/lsp"
)

func lspCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lsp",
		Short: "Serve an editor, on stdio: merge others' changes into unsaved text",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Its working directory would keep the workspace from being unmounted.
			if err := os.Chdir("/"); err != nil {
				return err
			}
			return lsp.Serve(cmd.Context(), struct {
				io.Reader
				io.WriteCloser
			}{os.Stdin, os.Stdout}, version())
		},
	}
	cmd.Flags().Bool("stdio", true, "accepted because editors pass it")
	return cmd
}
