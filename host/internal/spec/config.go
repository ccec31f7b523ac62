package spec

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/abi"
)

// config reads a table whose keys the plugin defines. Without a plugin there is
// nothing to hold them to.
func (v value) config(keys func(*abi.Manifest) []abi.ConfigKey) abi.Values {
	if v.r.manifest == nil {
		v.members()
		return nil
	}
	t := v.table()
	values := abi.Values{}
	for _, k := range keys(v.r.manifest) {
		member := t.get(k.Name)
		// A default may not name a file: a plugin reads only those that the user does.
		isPath := k.Type == abi.TypeFile || k.Type == abi.TypeSecretFile
		if len(k.Default) > 0 && !isPath {
			values[k.Name] = k.Default
		} else if k.Required {
			member.require(fmt.Sprintf("add it to [%s] (%s)", v.key, cmp.Or(k.Help, string(k.Type))))
		}
		if member.data == nil {
			continue
		}
		raw, err := json.Marshal(member.configValue(k))
		if err != nil {
			member.fail(err.Error(), "give another value")
		}
		if !v.r.isFaulty(member.key) {
			values[k.Name] = raw
		}
	}
	if len(values) == 0 {
		return nil
	}
	return values
}

// configValue returns what the plugin is to get for a key that is present.
func (v value) configValue(k abi.ConfigKey) any {
	switch k.Type {
	case abi.TypeString:
		return v.configString(k)
	case abi.TypeInt:
		n, _ := v.int()
		return n
	case abi.TypeBool:
		b, _ := v.bool()
		return b
	case abi.TypeStringList:
		strs := []string{}
		for _, item := range v.items() {
			if s := item.configString(k); !v.r.isFaulty(item.key) {
				strs = append(strs, s)
			}
		}
		return strs
	case abi.TypeStringMap:
		if m := v.stringMap(); m != nil {
			return m
		}
		return map[string]string{}
	case abi.TypeFile, abi.TypeSecretFile:
		return v.fileHandle(k.Type == abi.TypeFile)
	}
	v.fail(fmt.Sprintf("the provider gives this key the type %q, which is %s", k.Type, notAvailable), "remove it")
	return nil
}

func (v value) configString(k abi.ConfigKey) string {
	switch {
	case len(k.Enum) > 0:
		return v.choice(k.Enum)
	case k.Required:
		return v.string()
	}
	s, _ := v.anyString()
	return s
}

func (v value) fileHandle(readable bool) string {
	path := v.path()
	if path == "" {
		return ""
	}
	switch info, err := v.r.world.Stat(path); {
	case err != nil:
		v.fail(fmt.Sprintf("cannot read %s: %s", path, cause(err)), "correct the path, which is relative to the cluster file")
	case !info.Mode().IsRegular():
		v.fail(path+" is not a plain file", "name a file")
	case readable:
		if v.r.files == nil {
			v.r.files = map[string]string{}
		}
		v.r.files[v.key] = path
	default:
		if v.r.secretFiles == nil {
			v.r.secretFiles = map[string]string{}
		}
		v.r.secretFiles[v.key] = path
	}
	return v.key
}
