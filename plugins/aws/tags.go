package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const ccmTagPrefix = "kubernetes.io/cluster/"

var ownLabels = sdk.OwnLabels()

// uniqueName tells the cluster from its namesakes. The CCM knows it by this name.
func uniqueName(cluster abi.Cluster) string { return cluster.Name + "-" + cluster.ID }

// ccmTag is on what the CCM may use, and on what it makes.
func ccmTag(cluster abi.Cluster) string { return ccmTagPrefix + uniqueName(cluster) }

// awsName is AWS's name for a task's resource: "prod-cp" becomes "prod-ID-cp".
func awsName(cluster abi.Cluster, task string) string {
	return uniqueName(cluster) + strings.TrimPrefix(task, cluster.Name)
}

// avoiding keeps a name from starting with a word that AWS reserves.
func avoiding(word, name string) string {
	if rest, ok := strings.CutPrefix(name, word+"-"); ok {
		return word + strings.TrimLeft(rest, "-")
	}
	return name
}

// tagged is the part of a spec that most kinds have.
type tagged struct {
	Tags map[string]string `json:"tags,omitempty"`
}

func (t tagged) tags() map[string]string { return t.Tags }

func (t tagged) with(key, value string) tagged {
	tags := map[string]string{key: value}
	maps.Copy(tags, t.Tags)
	return tagged{tags}
}

type taggedSpec interface{ tags() map[string]string }

// tagsFound leaves Slipway's labels out, since no plan should show them.
func tagsFound(tags map[string]string) tagged {
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(ownLabels, key) })
	return tagged{tags}
}

// ec2Tags and memberTags are part of a reply: EC2's, and the other services'.
type (
	ec2Tags struct {
		Tags map[string]string `select:"tagSet/item" key:"key" value:"value"`
	}
	memberTags struct {
		Tags map[string]string `select:"Tags/member" key:"Key" value:"Value"`
	}
)

type labelled interface{ labels() map[string]string }

func (t ec2Tags) labels() map[string]string { return t.Tags }

// isOurs reports whether Slipway or the CCM made a resource for this cluster.
func isOurs(cluster abi.Cluster, tags map[string]string) bool {
	owner, _ := sdk.Classify(cluster, tags)
	return owner.Class == abi.ClassManaged || tags[ccmTag(cluster)] == "owned"
}

func allTags[S taggedSpec](w write[S]) map[string]string {
	tags := sdk.Labels(w.Cluster, w.Name)
	maps.Copy(tags, w.Spec.tags())
	return tags
}

// tagging has EC2 tag resources of these types as it makes them. Name, which
// its console shows, is set only now.
func tagging[S taggedSpec](w write[S], params form, types ...string) form {
	tags := tagged{allTags(w)}.with("Name", w.Name).Tags
	for i, name := range types {
		params[nth("TagSpecification", i)+".ResourceType"] = name
		params.pairs(nth("TagSpecification", i)+".Tag", tags)
	}
	return params
}

// tagger sets and drops the tags of some resources.
type tagger func(ids []string, set map[string]string, drop []string) error

func tagsField[S taggedSpec](retag tagger) field[S] {
	return field[S]{name: "tags", compare: abi.CompareSharedSet, repair: func(w write[S]) error {
		drop, err := sdk.Unwanted[string](w.Changes, "tags")
		if err != nil {
			return err
		}
		return retag(append([]string{w.Actual.ID}, w.Actual.Outputs.Parts...), allTags(w), drop)
	}}
}

func retagEC2(ids []string, set map[string]string, drop []string) error {
	if err := ec2.do("CreateTags", form{}.list("ResourceId", ids...).pairs("Tag", set)); err != nil || len(drop) == 0 {
		return err // with no keys, DeleteTags would drop them all
	}
	params := form{}.list("ResourceId", ids...)
	for i, key := range drop {
		params[nth("Tag", i)+".Key"] = key
	}
	return ec2.do("DeleteTags", params)
}

// retagMember is for the services that tag one resource at a time, named by param.
func retagMember(s service, add, remove, param string) tagger {
	return func(ids []string, set map[string]string, drop []string) error {
		if err := s.do(add, form{param: ids[0]}.pairs("Tags.member", set)); err != nil || len(drop) == 0 {
			return err
		}
		return s.do(remove, form{param: ids[0]}.list("TagKeys.member", drop...))
	}
}

var retagELB = retagMember(elb, "AddTags", "RemoveTags", "ResourceArns.member.1")

// balancerTags reads tags by ARN or, from the classic API, by name.
func balancerTags(s service, ids ...string) (map[string]map[string]string, error) {
	const most = 20
	param := "ResourceArns.member"
	if s == classic {
		param = "LoadBalancerNames.member"
	}
	tags := map[string]map[string]string{}
	for chunk := range slices.Chunk(ids, most) {
		var reply struct {
			Items []struct {
				memberTags
				ResourceArn, LoadBalancerName string
			} `select:"DescribeTagsResult/TagDescriptions/member"`
		}
		if err := s.call("DescribeTags", form{}.list(param, chunk...), &reply); err != nil {
			return nil, err
		}
		for _, it := range reply.Items {
			tags[it.ResourceArn+it.LoadBalancerName] = it.Tags
		}
	}
	return tags, nil
}
