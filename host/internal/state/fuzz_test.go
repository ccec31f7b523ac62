package state

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func addStates(f *testing.F) {
	f.Add(must(os.ReadFile(fullSample)))
	for _, text := range []string{
		`{"format": 1, "cluster": {"name": "a", "id": "b"}, "secrets": "AA==", "roster": {"machines": [{"name": "m", "stage": "joined"}]}, "plugin_data": {"a/b": "AA=="}}`,
		`{"format": 1, "move": {"from": "a", "to": "b"}, "state": {}}`, `{"format": 2, "roster": 1}`, "null",
	} {
		f.Add([]byte(text))
	}
}

// FuzzState requires that a state is refused by name, as newer if it says that it is, or
// else can be used and saved, and is the same when it has been saved once more.
func FuzzState(f *testing.F) {
	addStates(f)
	encode := func(s *State) []byte {
		data, _, _, err := (*Lock)(nil).Writer(s).encode()
		check(err)
		return data
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse(data, "the sample")
		var head struct{ Format int }
		if json.Unmarshal(data, &head) == nil && head.Format > Format {
			expectError(t, err, "the sample has format", "use the newer Slipway")
		} else if err != nil && !is[*MovedError](err) {
			expectError(t, err, "the sample is damaged", "restore it")
		}
		if err != nil {
			return
		}
		for _, machine := range s.Roster.Machines {
			if machine.Name == "" || s.Roster.Find(machine.Name) == nil || !machine.HasJoined() && machine.Stage != Named && machine.Stage != Created {
				t.Errorf("accepted the machine %+v", machine)
			}
		}
		saved := encode(s)
		if again, err := Parse(saved, "the copy"); err != nil || !SameValue(encode(again), saved) {
			t.Errorf("%s is not the same when it is read again: %v", saved, err)
		}
	})
}

// FuzzSealedState requires that a shared store reads any document as a folder does.
func FuzzSealedState(f *testing.F) {
	addStates(f)
	s, options := fresh()
	f.Fuzz(func(t *testing.T, document []byte) {
		store := newShared("the register", &register{now: record{State: must(sealWhole(document, s.Recipients))}}, nil, options)
		want, wantErr := Parse(document, "the register")
		got, err := store.Load(t.Context())
		if (err == nil) != (wantErr == nil) || !bytes.Equal(must(json.Marshal(got)), must(json.Marshal(want))) {
			t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
		}
	})
}

// FuzzRecord requires that a shared store's object is refused for good, or else has a
// lease that lapses, and a state that is not newer and that taking the lock would keep.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"store": 1, "write": "a-1", "lease": {"holder": "b", "token": "c", "seconds": 1e300}, "state": {"format": 1, "recipients": ["age1"], "sealed": "AA=="}}`))
	f.Add([]byte(`{"store": 1, "state": {"format": 2}}`))
	f.Add([]byte(`{"store": 2, "lease": 1}`))
	_, options := fresh()
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parseRecord(data, "the sample", "tag")
		if err != nil {
			if expectError(t, err, "the sample "); !isRefusal(err) {
				t.Errorf("%v would be tried again", err)
			}
			return
		}
		if r.Lease != nil && (r.Lease.length() < MinLease || r.Lease.length() > MaxLease) {
			t.Errorf("the lease lasts %s", r.Lease.length())
		}
		if _, err := openWhole(r.State, "the sample", options.Keys); err == nil || strings.HasPrefix(err.Error(), "the sample has format") {
			t.Errorf("opening it with a new key gave %v", err)
		}
		again, err := parseRecord(must(json.Marshal(r)), "the copy", "tag")
		if err != nil || !bytes.Equal(must(json.Marshal(again.State)), must(json.Marshal(r.State))) {
			t.Errorf("%s became %s: %v", r.State, again.State, err)
		}
	})
}

// FuzzLocation requires that a place is the same once it has been written down, as a move's marker does.
func FuzzLocation(f *testing.F) {
	for _, text := range []string{"a/../b c", "s3://bucket/a b+/c/", "S3://bucket", "kubernetes://ops/prod?context=a%26b", "ftp://a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := ParseLocation(text)
		if err != nil {
			return
		}
		if again, err := ParseLocation(l.String()); again != l {
			t.Errorf("%#v became %#v, %v", l, again, err)
		}
	})
}
