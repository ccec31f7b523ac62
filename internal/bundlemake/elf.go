package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"runtime"
	"strings"
)

// dynamicNeeds returns the paths of the loader and the libraries that a 64-bit ELF file names; other files name none.
//
// Like the loader, it reads only segments. conda-forge's patching of Go programs damages their section tables, on
// which [elf.File.ImportedLibraries] relies.
func dynamicNeeds(data []byte) ([]string, error) {
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, nil
	}
	var header elf.Header64
	if _, err := binary.Decode(data, binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	header.Shoff, header.Shnum, header.Shstrndx = 0, 0, 0
	patched, err := binary.Append(nil, binary.LittleEndian, header)
	if err != nil {
		return nil, err
	}
	f, err := elf.NewFile(bytes.NewReader(append(patched, data[len(patched):]...)))
	if err != nil {
		return nil, err
	}

	var needs []string
	for _, p := range f.Progs {
		switch p.Type {
		case elf.PT_INTERP:
			loader, err := stringAt(f, p.Vaddr)
			if err != nil {
				return nil, err
			}
			needs = append(needs, strings.TrimPrefix(loader, "/"))
		case elf.PT_DYNAMIC:
			libraries, err := neededLibraries(f, p)
			if err != nil {
				return nil, err
			}
			needs = append(needs, libraries...)
		}
	}
	return needs, nil
}

func neededLibraries(f *elf.File, dynamic *elf.Prog) ([]string, error) {
	entries := make([]elf.Dyn64, dynamic.Filesz/uint64(binary.Size(elf.Dyn64{})))
	if err := binary.Read(dynamic.Open(), f.ByteOrder, entries); err != nil {
		return nil, err
	}
	values := map[elf.DynTag][]uint64{}
	for _, e := range entries {
		values[elf.DynTag(e.Tag)] = append(values[elf.DynTag(e.Tag)], e.Val)
	}
	var libraries []string
	for _, table := range values[elf.DT_STRTAB] {
		for _, offset := range values[elf.DT_NEEDED] {
			name, err := stringAt(f, table+offset)
			if err != nil {
				return nil, err
			}
			libraries = append(libraries, path.Join(libraryDirs[runtime.GOARCH], name))
		}
	}
	return libraries, nil
}

// stringAt returns the C string that would be at an address once f is loaded.
func stringAt(f *elf.File, address uint64) (string, error) {
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Vaddr <= address && address < p.Vaddr+p.Filesz {
			data, err := io.ReadAll(io.NewSectionReader(p, int64(address-p.Vaddr), 4096))
			text, _, _ := strings.Cut(string(data), "\x00")
			return text, err
		}
	}
	return "", errors.New("a name lies outside the file's segments")
}
