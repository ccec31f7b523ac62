package ccm

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/abi"
)

func TestAddonSecretsHoldCredentialsOnlyWhenGivenThem(t *testing.T) {
	const token = `to"ken $(x) {{y}}`
	ref := abi.SecretRef{Credential: "api", Part: abi.PartToken}
	quoted := ref
	quoted.Quote = abi.QuoteJSON
	a := AddonSecrets{ClusterID: "abcdefabcdef", Secrets: []abi.Secret{
		{Namespace: "one", Name: "first", Data: map[string]abi.Text{"key": {{Secret: &ref}}}},
		{Namespace: "two", Name: "second", Data: map[string]abi.Text{"key": {{Literal: "token: "}, {Secret: &quoted}}}},
	}}
	if needs := a.Needs(); len(needs) != 1 || needs[0] != ref {
		t.Errorf("it needs %v", needs)
	}
	find := func(value string) *Credentials {
		found, err := a.Find(func(abi.SecretRef) (string, error) { return value, nil })
		if err != nil {
			t.Fatal(err)
		}
		return &found
	}
	contents := func(credentials *Credentials) (all string) {
		objects, err := a.Objects(credentials)
		if err != nil {
			t.Fatal(err)
		}
		for _, object := range objects {
			var secret corev1.Secret
			if err := json.Unmarshal(object.JSON, &secret); err != nil {
				t.Fatal(err)
			}
			all += secret.Namespace + "/" + secret.Name + " " + secret.StringData["key"] + "|" + string(secret.Data["key"]) + "\n"
		}
		return all
	}
	if got := contents(nil); got != "one/first (secret: token of api)|\ntwo/second token: \"(secret: token of api)\"|\n" {
		t.Errorf("a plan has\n%s", got)
	}
	found := find(token)
	if got := contents(found); got != "one/first |"+token+"\ntwo/second |token: \"to\\\"ken $(x) {{y}}\"\n" {
		t.Errorf("the cluster gets\n%s", got)
	}
	if found.Fingerprint == "" || found.Fingerprint == find("another").Fingerprint {
		t.Errorf("the fingerprint %q does not follow the token", found.Fingerprint)
	}
	if _, err := a.Objects(&Credentials{}); err == nil || !strings.Contains(err.Error(), "when the plan was made") {
		t.Errorf("a credential that was never looked up gave %v", err)
	}
}
