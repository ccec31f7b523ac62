package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// person returns a new key of the kind that fits those recipients, and its public half.
func person(among ...string) (Keyring, string) {
	secret, recipient, err := NewKeyFor(among)
	check(err)
	return Keyring{Text: secret}, recipient
}

func TestBadRecipientsAreRefusedAndNoPrivateKeyIsShown(t *testing.T) {
	keys, alice := person()
	quantumKeys, quantum := person(postQuantumPrefix)
	body := strings.TrimPrefix(keys.Text, "AGE-SECRET-KEY-1")
	for _, c := range []struct {
		add, remove []string
		want        string
	}{
		{add: []string{keys.Text}, want: "the recipient to add: that is a private key"},
		{add: []string{alice, strings.ToLower(keys.Text)}, want: "recipient 2 of those to add: that is a private key"},
		{add: []string{"# public key: " + alice + "\n" + keys.Text}, want: "private key"},
		{remove: []string{quantumKeys.Text}, want: "the recipient to remove: that is a private key"},
		{add: []string{body}, want: "not an age public key"},
		{add: []string{alice + "\n" + alice}, want: "not an age public key"},
		{add: []string{""}, want: "not an age public key"},
		{add: []string{"ssh-ed25519 AAAA"}, want: "an SSH key"},
		{add: []string{alice[:len(alice)-1]}, want: "mistyped or cut short"},
		{remove: []string{alice}, want: "the last recipient"},
		{add: []string{alice}, remove: []string{alice}, want: "both to be added and to be removed"},
		{add: []string{quantum}, want: "does not mix"},
	} {
		_, err := ChangeRecipients([]string{alice}, c.add, c.remove)
		if expectError(t, err, c.want); err != nil && (strings.Contains(strings.ToUpper(err.Error()), body[:20]) || len(err.Error()) > 400) {
			t.Errorf("a key shows in %q", err)
		}
	}
	if got := must(ChangeRecipients([]string{alice}, []string{" " + quantum + "\n"}, []string{alice})); !slices.Equal(got, []string{quantum}) {
		t.Errorf("changing to a post-quantum key gave %v", got)
	}
}

func TestExactlyTheRecipientsOpenAnEnvelope(t *testing.T) {
	var keys [5]Keyring
	var public [len(keys)]string
	for i := range keys {
		keys[i], public[i] = person()
	}
	document := []byte(`{"cluster": "a name that is not to be seen"}`)
	random := rand.New(rand.NewPCG(1, 0))
	recipients, member := []string{public[0]}, [len(keys)]bool{true}
	for range 40 {
		in, out := random.IntN(len(keys)), random.IntN(len(keys))
		if in == out {
			continue
		}
		recipients = must(ChangeRecipients(recipients, []string{public[in], public[in]}, []string{public[out]}))
		member[in], member[out] = true, false
		stored := must(sealWhole(document, recipients))
		for i := range keys {
			got, err := openWhole(stored, "the store", keys[i])
			if _, refused := errors.AsType[KeyError](err); refused == member[i] || member[i] != bytes.Equal(got, document) {
				t.Fatalf("key %d of %v read %q, %v", i, member, got, err)
			}
		}
	}
}

func TestAnEnvelopeThatIsNotWholeIsRefused(t *testing.T) {
	keys, alice := person()
	var e envelope
	check(json.Unmarshal(must(sealWhole([]byte("{}"), []string{alice})), &e))
	e.Sealed[len(e.Sealed)-1]++
	for stored, want := range map[string]string{
		string(must(json.Marshal(e))):      "is damaged",
		"":                                 "is damaged",
		`{"format": 1, "secrets": "AAAA"}`: "is not encrypted whole",
		`{"format": 2, "sealed": 1}`:       "use the newer Slipway",
	} {
		_, err := openWhole([]byte(stored), "the store", keys)
		expectError(t, err, "the store", want)
	}
}

func TestAnOversizeStateIsNeitherSavedNorOpened(t *testing.T) {
	keys, alice := person()
	for _, document := range [][]byte{make([]byte, maxDocument+1), []byte(strings.Repeat("{},", maxValues+1))} {
		_, err := sealWhole(document, []string{alice})
		expectError(t, err, "is not saved", "more than 32 MiB")
		stored := must(json.Marshal(envelope{Format: Format, Sealed: must(seal(squeeze(document), []string{alice}))}))
		_, err = openWhole(stored, "the store", keys)
		expectError(t, err, "the store", "more than 32 MiB")
	}
}

func TestAnEditedListOfRecipientsIsRefused(t *testing.T) {
	keys, alice := person()
	_, bob := person()
	_, stranger := person()
	for _, c := range []struct {
		sealed, listed []string
		good           bool
	}{
		{[]string{alice, bob}, []string{alice, bob}, true},
		{[]string{alice, bob}, []string{alice, bob, stranger}, false},
		{[]string{alice, bob}, []string{alice, stranger}, false},
		{[]string{alice, bob}, []string{alice}, false},
		{nil, []string{alice}, true},
		{nil, []string{alice, stranger}, false},
		{nil, []string{stranger}, false},
	} {
		s := State{Recipients: c.listed, Sealed: must(seal(must(json.Marshal(Secrets{PKI: testPKI(), Recipients: c.sealed})), []string{alice}))}
		if err := s.Unseal(keys); c.good != (err == nil) || c.good != (s.Secrets != nil) {
			t.Errorf("%v gave %v", c, err)
		} else if !c.good {
			expectError(t, err, "was edited", alice)
		}
	}
}
