//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"
)

// timeStart times `dshfs view -- true`, from its start to its end, while two agents have changed 10 files each.
func (b *bench) timeStart() error {
	repo := b.path("large")
	files := map[string]string{".gitignore": "node_modules\n.env\n", ".env": "KEY=1\n"}
	for i := range b.files {
		files[fmt.Sprintf("src/%d/%d/%d.js", i%10, i%1000, i)] = strings.Repeat(fmt.Sprintf("// a line of file %d\n", i), 200)
		files[fmt.Sprintf("node_modules/%d/%d.js", i%500, i)] = ""
	}
	if err := writeFiles(repo, files); err != nil {
		return err
	}
	// git rereads the files that are as new as its index, which those of a real checkout are not.
	if _, err := b.sh(repo, "git init -q; sleep 1; git add -A; git commit -qm start"); err != nil {
		return err
	}
	fmt.Printf("\nA view of %d files that runs `true`\n", b.files)
	err := b.mounted(repo, func() error {
		const edit = `for i in {0..9}; do
			dshfs run --as A -- sh -c "echo A >> src/$i/$i/$i.js"; dshfs run --as B -- sh -c "echo B >> src/$i/1$i/1$i.js"; done`
		if _, err := b.sh(repo, edit); err != nil {
			return err
		}
		if err := b.timeViews("the first", repo, 1); err != nil {
			return err
		}
		return b.timeViews("warm, mounted", repo, 7*b.rounds)
	})
	if err != nil {
		return err
	}
	return b.timeViews("warm, not mounted", repo, 7*b.rounds)
}

func (b *bench) timeViews(title, repo string, rounds int) error {
	var times []float64
	for range rounds {
		began := time.Now()
		output, err := b.command(repo, b.path("bin/dshfs"), "view", "--by", "A", "--", "true").CombinedOutput()
		if err != nil {
			return fmt.Errorf("dshfs view: %w: %s", err, output)
		}
		times = append(times, time.Since(began).Seconds()*1000)
		fmt.Printf("%s", output) // such as that it is at another path
	}
	fmt.Printf("  %-18s %6.0f ms\n", title, median(times))
	return nil
}
