package kit

import (
	"strings"

	"github.com/slipway/slipway/abi"
)

// Allow returns a manifest's rule for each path below prefix. The methods are separated by spaces.
func Allow(methods, prefix string, paths ...string) (rules []abi.Rule) {
	for _, path := range paths {
		rules = append(rules, abi.Rule{Methods: strings.Fields(methods), Path: prefix + path})
	}
	return rules
}

// MayRead lets a CCM read all the objects of one resource.
func MayRead(group, resource string) []abi.PolicyRule {
	return []abi.PolicyRule{{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{"get", "list", "watch"}}}
}

// MayReview lets a CCM judge who asks for its metrics.
func MayReview() []abi.PolicyRule {
	return []abi.PolicyRule{
		{APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"tokenreviews"}, Verbs: []string{"create"}},
		{APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"subjectaccessreviews"}, Verbs: []string{"create"}},
	}
}
