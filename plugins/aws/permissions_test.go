package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func manifestActions() (actions []string) {
	for _, endpoint := range permissions.Endpoints {
		for _, rule := range endpoint.Rules {
			for _, action := range rule.Actions {
				actions = append(actions, endpoint.Signing.Service+":"+action)
			}
		}
	}
	return actions
}

func requireSame(t *testing.T, what string, got []string, other string, want []string) {
	t.Helper()
	for _, action := range got {
		if !slices.Contains(want, action) {
			t.Errorf("%s is in %s, but not in %s", action, what, other)
		}
	}
	for _, action := range want {
		if !slices.Contains(got, action) {
			t.Errorf("%s is in %s, but not in %s", action, other, what)
		}
	}
}

func TestTheManualGrantsWhatTheManifestSends(t *testing.T) {
	_, block, _ := strings.Cut(string(must(os.ReadFile("../../docs/aws.md"))), "```json\n")
	block, _, _ = strings.Cut(block, "```")
	var policy struct{ Statement []struct{ Action []string } }
	if err := json.Unmarshal([]byte(block), &policy); err != nil {
		t.Fatal(err)
	}
	var granted []string
	for _, s := range policy.Statement {
		granted = append(granted, s.Action...)
	}
	implied := []string{"iam:PassRole", "iam:CreateServiceLinkedRole", "ec2:DescribeAccountAttributes", "ec2:GetSecurityGroupsForVpc"}
	requireSame(t, "the manual", granted, "the manifest", append(manifestActions(), implied...))
	// IAM counts no white space.
	if size := len(strings.Join(strings.Fields(block), "")); size > 6144 {
		t.Errorf("the policy has %d characters, more than a managed policy may", size)
	}
}

// An action that only a rare repair sends would otherwise be refused on that day.
func TestTheManifestListsWhatTheCodeSends(t *testing.T) {
	literal := regexp.MustCompile(`"((?:Add|Allocate|Associate|Attach|Authorize|Create|Delete|Deregister|Describe|Detach|Disassociate|Get|Import|` +
		`List|Modify|Put|Register|Release|Remove|Replace|Revoke|Run|Set|Start|Stop|Tag|Terminate|Untag|Update)[A-Z][A-Za-z]+)"`)
	lookalikes := []string{"AssociatePublicIpAddress", "DeleteConflict", "DeleteOnTermination", "TagSpecification"}
	var sent, listed []string
	for _, file := range must(filepath.Glob("*.go")) {
		if file == "permissions.go" || file == "policy.go" || strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, match := range literal.FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			if !slices.Contains(lookalikes, match[1]) {
				sent = append(sent, match[1])
			}
		}
	}
	for _, action := range manifestActions() {
		_, name, _ := strings.Cut(action, ":")
		listed = append(listed, name)
	}
	requireSame(t, "the code", sent, "the manifest", listed)
}

func TestTheControlPlaneChangesOnlyWhatHasTheClustersTag(t *testing.T) {
	cluster := request().Cluster
	cluster.Name, cluster.CSI = strings.Repeat("n", 24), true
	var policy struct {
		Statement []struct {
			Action    json.RawMessage
			Resource  string
			Condition json.RawMessage
		}
	}
	text := controlPlanePolicy(cluster)
	if err := json.Unmarshal([]byte(text), &policy); err != nil || len(text) > 10240 {
		t.Fatalf("the policy has %d characters: %v", len(text), err)
	}
	var untagged []string
	for _, s := range policy.Statement {
		for _, action := range regexp.MustCompile(`[\w:*]+`).FindAllString(string(s.Action), -1) {
			if !strings.Contains(action, ":Describe") && !strings.Contains(action, ":Get") && !strings.Contains(string(s.Condition), ccmTag(cluster)) {
				untagged = append(untagged, action+" on "+s.Resource)
			}
		}
	}
	if want := []string{"ec2:CreateSecurityGroup on arn:aws:ec2:*:*:vpc/*", "iam:CreateServiceLinkedRole on *"}; !slices.Equal(untagged, want) {
		t.Errorf("whatever the tags, it may do %q", untagged)
	}
}

// These are in no call of the CCM's own.
func TestTheCCMMayReadWhatAWSReadsForANewLoadBalancer(t *testing.T) {
	policy := controlPlanePolicy(request().Cluster)
	for _, action := range []string{"DescribeAccountAttributes", "DescribeAddresses", "DescribeInternetGateways", "GetSecurityGroupsForVpc"} {
		if !strings.Contains(policy, `"ec2:`+action+`"`) {
			t.Errorf("the policy lacks %s", action)
		}
	}
}

func TestAPolicyComparesEqualHoweverIAMLaysItOut(t *testing.T) {
	const laidOut = `{ "Statement": [ {"Sid": "", "Principal": {"Service": ["ec2.amazonaws.com"]}, "Effect": "Allow", "Action": ["sts:AssumeRole"]} ],
		"Version": "2012-10-17" }`
	encoded := strings.NewReplacer("{", "%7B", `"`, "%22", " ", "%20", "\n", "%0A").Replace(laidOut)
	for _, text := range []string{laidOut, encoded} {
		if got := canonical(text); got != trustPolicy() || !strings.HasPrefix(got, `{"Version":"2012-10-17","Statement":[`) {
			t.Errorf("got %s, want %s", got, trustPolicy())
		}
	}
	for _, text := range []string{
		strings.Replace(laidOut, `"Sid": ""`, `"Condition": {}`, 1),
		strings.Replace(laidOut, `"ec2.amazonaws.com"`, `"ec2.amazonaws.com", "lambda.amazonaws.com"`, 1),
		"%7Bnot JSON",
	} {
		if canonical(text) == trustPolicy() {
			t.Errorf("%s passes for the wanted policy", text)
		}
	}
}
