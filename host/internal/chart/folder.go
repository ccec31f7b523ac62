package chart

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// readLocal returns the archive at a path, or packs the folder there.
func readLocal(at string) ([]byte, error) {
	info, err := os.Stat(at)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such folder or file; give its path from the cluster file's folder")
	} else if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(at)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readAll(file, maxChart)
	}
	// This comes first, so that a wrong folder is not read whole.
	if _, err := os.Stat(filepath.Join(at, "Chart.yaml")); err != nil {
		return nil, errors.New("it has no Chart.yaml; name the folder that has that file")
	}
	w := walker{root: at, files: files{}}
	if w.ignored, err = readIgnored(at); err != nil {
		return nil, err
	}
	if err := w.walk("", []fs.FileInfo{info}); err != nil {
		return nil, err
	}
	return w.files.pack()
}

type walker struct {
	root    string
	ignored rules
	files   files
	room    room
}

// walk reads a folder, following links wherever they lead, as helm does. It is given the folders that it is in.
func (w *walker) walk(folder string, within []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(w.root, folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		info, err := os.Stat(filepath.Join(w.root, name))
		switch {
		case w.ignored.match(name, err == nil && info.IsDir()):
			continue
		case err != nil:
			return fmt.Errorf("%w; if %s is a link, mend it or list it in .helmignore", err, name)
		case slices.ContainsFunc(within, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
			return fmt.Errorf("%s is a link to a folder that holds it; remove it, or list it in .helmignore", name)
		case info.IsDir():
			err = w.walk(name, append(within, info))
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is no file or folder; remove it, or list it in .helmignore", name)
		default:
			if err = w.room.take(name, info.Size()); err == nil {
				w.files[name], err = os.ReadFile(filepath.Join(w.root, name))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rules are the patterns of a .helmignore.
type rules []string

func readIgnored(folder string) (rules, error) {
	text, err := os.ReadFile(filepath.Join(folder, ".helmignore"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := rules{"templates/.?*"}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if _, err := path.Match(line, ""); err != nil || strings.Contains(line, "**") {
			return nil, fmt.Errorf("its .helmignore has %q, which helm cannot read; use *, ? and [a-z], but not **", line)
		}
		all = append(all, line)
	}
	return all, nil
}

// match reports whether a file or folder is left out. Unlike git, helm takes
// "!pattern" to leave out all that does not match, and lets no rule undo another.
func (all rules) match(name string, isFolder bool) bool {
	return slices.ContainsFunc(all, func(rule string) bool {
		rule, negated := strings.CutPrefix(rule, "!")
		rule, onlyFolders := strings.CutSuffix(rule, "/")
		subject := name
		if !strings.Contains(rule, "/") {
			subject = path.Base(name)
		}
		matched, _ := path.Match(strings.TrimPrefix(rule, "/"), subject) // readIgnored has checked it
		return (matched && (isFolder || !onlyFolders)) != negated
	})
}
