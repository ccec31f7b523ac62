package chart

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"
)

// These limits are helm's: it would refuse the chart on the node.
const (
	maxFile  = 5 << 20
	maxChart = 100 << 20
)

// These bound a chart together with the packed charts inside it, each of which helm gives room of its own.
const (
	maxUnpacked = 256 << 20
	maxNesting  = 16
)

// files is a chart's content, by path from its Chart.yaml's folder.
type files map[string][]byte

// room counts a chart's bytes against the limits.
type room struct{ used int64 }

func (r *room) take(name string, size int64) error {
	const mend = "leave out what the chart does not need, with .helmignore"
	if size > maxFile {
		return fmt.Errorf("its file %s is larger than helm's limit of %d MiB; %s", name, maxFile>>20, mend)
	}
	// An empty file counts too, so that there is a limit to their number.
	if r.used += max(size, 512); r.used >= maxChart {
		return fmt.Errorf("it is larger than helm's limit of %d MiB; %s", maxChart>>20, mend)
	}
	return nil
}

// pack gives the same bytes for the same files. They are not compressed, since a
// compressor's output changes between releases, and a new hash upgrades the release.
func (all files) pack() ([]byte, error) {
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: "chart/" + name, Mode: 0o644, Size: int64(len(all[name])), ModTime: time.Unix(0, 0)}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(all[name]); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), zipper.Close())
	return packed.Bytes(), err
}

// unpacker counts all that it decompresses, since headers and long names are in no file's size.
type unpacker struct{ stream io.LimitedReader }

func newUnpacker() *unpacker { return &unpacker{io.LimitedReader{N: maxUnpacked}} }

func (u *unpacker) checkRoom() error {
	if u.stream.N > 0 {
		return nil
	}
	return fmt.Errorf("with the charts in it, it unpacks to more than the limit of %d MiB; leave out what it does not need", maxUnpacked>>20)
}

func unpack(data []byte) (files, error) { return newUnpacker().unpack(data) }

func (u *unpacker) unpack(data []byte) (files, error) {
	damaged := func(err error) error {
		if full := u.checkRoom(); full != nil {
			return full
		}
		return fmt.Errorf("it is no packed chart (%w); use a .tgz that `helm package` made", err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, damaged(err)
	}
	all, space := files{}, room{}
	u.stream.R = unzipped
	for archive := tar.NewReader(&u.stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return all, u.checkRoom()
		} else if err != nil {
			return nil, damaged(err)
		}
		if err := space.take(header.Name, header.Size); err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		_, name, _ := strings.Cut(strings.ReplaceAll(header.Name, `\`, "/"), "/")
		if name = path.Clean(name); name == "." || path.IsAbs(name) || strings.HasPrefix(name, "..") {
			return nil, damaged(fmt.Errorf("%q is outside the chart's folder", header.Name))
		}
		before := u.stream.N
		if all[name], err = io.ReadAll(archive); err != nil {
			return nil, damaged(err)
		}
		u.stream.N = before - int64(len(all[name])) // a sparse file is larger than it is in the stream
	}
}

// metadata is what is needed here of Chart.yaml.
type metadata struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Type         string `json:"type"`
	Dependencies []struct {
		Name string `json:"name"`
	} `json:"dependencies"`
}

// metadata reads the Chart.yaml in a folder of the chart: "", or a path with a final slash.
func (all files) metadata(folder string) (m metadata, err error) {
	if _, ok := all[folder+"Chart.yaml"]; !ok {
		return m, fmt.Errorf("it has no %sChart.yaml; check that it is a chart, and that .helmignore spares that file", folder)
	}
	// Charts of apiVersion v1 list their dependencies in the second file.
	for _, name := range []string{folder + "Chart.yaml", folder + "requirements.yaml"} {
		if err := yaml.Unmarshal(all[name], &m); err != nil {
			return m, fmt.Errorf("its %s is not valid: %w; `helm lint` says more", name, err)
		}
	}
	if _, err := semver.NewVersion(m.Version); err != nil || m.Name == "" {
		return m, fmt.Errorf("its %sChart.yaml has the name %q and the version %q; give it a name, and a version such as 1.2.3", folder, m.Name, m.Version)
	}
	return m, nil
}

// subcharts returns the names of the charts in charts/, whatever their files are called.
func (all files) subcharts(u *unpacker) (names []string, err error) {
	for _, file := range slices.Sorted(maps.Keys(all)) {
		rest, ok := strings.CutPrefix(file, "charts/")
		if !ok || strings.IndexAny(rest, "_.") == 0 {
			continue
		}
		var m metadata
		switch entry, inside, _ := strings.Cut(rest, "/"); {
		case inside == "Chart.yaml":
			m, err = all.metadata("charts/" + entry + "/")
		case inside == "" && path.Ext(entry) == ".tgz":
			var sub files
			if sub, err = u.unpack(all[file]); err == nil {
				m, err = sub.metadata("")
			}
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		names = append(names, m.Name)
	}
	return names, nil
}

// inspect refuses a packed chart that helm could not install, as far as that shows without rendering it.
func inspect(data []byte) (Archive, error) {
	u := newUnpacker()
	all, err := u.unpack(data)
	if err != nil {
		return Archive{}, err
	}
	m, err := all.metadata("")
	if err != nil {
		return Archive{}, err
	}
	if cmp.Or(m.Type, "application") != "application" {
		return Archive{}, fmt.Errorf("it is a %s chart, which cannot be installed; name a chart that depends on it", m.Type)
	}
	// Each of the two looks unpacks the same charts, so each has all the room that is left.
	present, err := all.subcharts(new(*u))
	if err != nil {
		return Archive{}, err
	}
	var missing []string
	for _, dependency := range m.Dependencies {
		if !slices.Contains(present, dependency.Name) && !slices.Contains(missing, dependency.Name) {
			missing = append(missing, dependency.Name)
		}
	}
	if len(missing) > 0 {
		return Archive{}, fmt.Errorf("it depends on %s, which its charts/ folder lacks; run `helm dependency build` in the chart's folder", strings.Join(missing, " and "))
	}
	remote, err := all.remoteSchema(u, 0)
	if err != nil {
		return Archive{}, err
	}
	return Archive{SHA256: hash(data), Name: m.Name, Version: m.Version, RemoteSchema: remote}, nil
}

// outsideRef matches a reference to another document. Even a relative one may lead to a URL, by the schema's $id.
var outsideRef = regexp.MustCompile(`"\$ref"\s*:\s*"[^#"]`)

// remoteSchema passes over a chart inside that is damaged, and fails only at a limit.
func (all files) remoteSchema(u *unpacker, depth int) (remote bool, err error) {
	if depth > maxNesting {
		return false, fmt.Errorf("it has packed charts inside each other deeper than the limit of %d; flatten them", maxNesting)
	}
	for name, data := range all {
		found := path.Base(name) == "values.schema.json" && outsideRef.Match(data)
		if path.Base(path.Dir(name)) == "charts" && path.Ext(name) == ".tgz" {
			sub, _ := u.unpack(data)
			if err = u.checkRoom(); err == nil {
				found, err = sub.remoteSchema(u, depth+1)
			}
			if err != nil {
				return false, err
			}
		}
		remote = remote || found
	}
	return remote, nil
}

// readAll reads a packed chart, or an index, up to a limit.
func readAll(from io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return data, err
}
