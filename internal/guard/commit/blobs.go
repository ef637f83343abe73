package commit

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// blobs has the id under which git has stored each share, by the share's path in the workspace.
type blobs map[string]string

// storeBlobs stores the shares' texts as `git add` would store files with those texts.
//
// Most go through one `git fast-import`, which converts nothing. That is right unless a text has a carriage return,
// which git may take out, or its file has a filter such as LFS. Those need `git hash-object`, which is far slower.
func (c *committer) storeBlobs(shares []report.Share) (blobs, error) {
	var paths []string
	for _, share := range shares {
		paths = append(paths, c.repo.InRepo(share.Path))
	}
	filtered, err := c.repo.Filtered(paths)
	if err != nil {
		return nil, err
	}
	var verbatim, converted []report.Share
	for i, share := range shares {
		isSymlink := share.Mode&fs.ModeSymlink != 0
		mayBeConverted := filtered[paths[i]] || strings.Contains(share.Text.Content, "\r")
		switch {
		case !share.Text.Exists:
		case mayBeConverted && !isSymlink:
			converted = append(converted, share)
		default:
			verbatim = append(verbatim, share)
		}
	}
	stored := blobs{}
	if err := c.storeVerbatim(verbatim, stored); err != nil {
		return nil, err
	}
	c.storeWholeFiles(converted, stored)
	for _, share := range converted {
		if stored[share.Path] != "" {
			continue
		}
		// git takes only one text at a time, since it has to be told the path by which to convert it.
		asFile := "--path=" + c.repo.InRepo(share.Path)
		stored[share.Path], err = c.repo.Line(share.Text.Content, "hash-object", "-w", "--stdin", asFile)
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (c *committer) storeVerbatim(shares []report.Share, stored blobs) error {
	if len(shares) == 0 {
		return nil
	}
	var stream strings.Builder
	for _, share := range shares {
		fmt.Fprintf(&stream, "blob\nmark :1\ndata %d\n%s\nget-mark :1\n", len(share.Text.Content), share.Text.Content)
	}
	// With --done, a stream that is cut short is an error.
	stream.WriteString("done\n")
	output, err := c.repo.Run(stream.String(), "fast-import", "--quiet", "--done", "--depth=0")
	if err != nil {
		return err
	}
	ids := strings.Fields(output)
	if len(ids) != len(shares) {
		return fmt.Errorf("git fast-import has stored %d of %d files", len(ids), len(shares))
	}
	for i, id := range ids {
		stored[shares[i].Path] = id
	}
	return nil
}

// filesPerGit keeps a command line within every system's limit.
const filesPerGit = 100

// storeWholeFiles has git read from the checkout, many at a time, the files that hold nobody else's lines.
// It leaves out any that fails, so that the caller meets the cause when it stores that one alone.
func (c *committer) storeWholeFiles(shares []report.Share, stored blobs) {
	differsFromFile := func(s report.Share) bool {
		return !s.Current.Mode.IsRegular() || !s.Current.Hash.Same(history.Sum([]byte(s.Text.Content)))
	}
	for batch := range slices.Chunk(slices.DeleteFunc(slices.Clone(shares), differsFromFile), filesPerGit) {
		args := []string{"hash-object", "-w", "--"}
		for _, share := range batch {
			args = append(args, c.repo.InRepo(share.Path))
		}
		ids, _ := c.repo.Run("", args...)
		for i, id := range strings.Fields(ids) {
			// If the file has changed meanwhile, git may have read another actor's work.
			if now, err := c.remedies.Stat(batch[i].Path); err == nil && now.Version == batch[i].Current.Version {
				stored[batch[i].Path] = id
			}
		}
	}
}
