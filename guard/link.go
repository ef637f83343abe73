package guard

// Link is Put for a symlink at a free name, which create makes.
func (g *Guard) Link(w *Writer, path string, intent Intent, create func() error) error {
	return g.Arrive(w.intending(intent), path, create)
}
