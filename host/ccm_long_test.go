//go:build linux && e2elong

package host

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/internal/awsccm"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/moto"
)

const (
	awsRegion = "eu-central-1"
	// motoImage is one that moto has.
	motoImage = "al2023-ami-2023.*-kernel-6.1-*"
)

// AWS's own CCM runs from the workload that an apply has put into a real API
// server. Its cloud is moto, which checks signatures and rights.
func TestLongAWSCCM(t *testing.T) {
	program, err := awsccm.Installed()
	if err != nil {
		t.Fatal(err)
	}
	for placement, tables := range map[abi.Placement]string{abi.PlacementCluster: "", abi.PlacementHosted: hostedCCM} {
		t.Run(string(placement), func(t *testing.T) { runAWSCCM(&site{T: t, dir: t.TempDir()}, program, tables) })
	}
}

func runAWSCCM(s *site, program, tables string) {
	agent, err := builtin.Agent(runtime.GOARCH)
	s.check(err)
	ccmProgram, err := os.ReadFile(program)
	s.check(err)
	emulator, account := s.startMoto()
	c := s.openFile(fmt.Sprintf("name = 'demo'\nprovider = 'aws'\ncloud.region = %q\ncontrol_plane.image = %[2]q\nworkers.general = {count = 1, image = %[2]q}\n%s",
		awsRegion, motoImage, tables), nil)
	stored := s.skipNodes(c)
	s.resolveToLoopback(stored.Endpoint.External)
	k := s.startKubernetes(stored)
	nodes := s.describeNodes(c)
	role := account.roleOf(nodes[0]) // only EC2 may assume it, so this comes before the checks
	s.check(emulator.Enforce(s.Context()))
	_, err = ec2.NewFromConfig(account.Config).DescribeKeyPairs(s.Context(), nil, func(o *ec2.Options) { o.Credentials = role })
	s.says(err, "StatusCode: 403")

	runner := kubelet{kubernetes: k, env: []string{"AWS_ENDPOINT_URL=" + emulator.URL, "AWS_EC2_METADATA_DISABLED=true"}}
	namespace, workload := "kube-system", "daemonset/aws-cloud-controller-manager"
	if c.spec.CCMOptions.Hosted != nil {
		runner.kubernetes, namespace, workload = s.startManagement(), "tenant", "deployment/aws-cloud-controller-manager"
	} else {
		runner.env = append(runner.env, "AWS_ACCESS_KEY_ID="+role.Value.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+role.Value.SecretAccessKey, "AWS_SESSION_TOKEN="+role.Value.SessionToken)
	}
	s.applyAll(c)
	for _, node := range nodes {
		k.register(node)
	}
	pod := runner.pod(namespace, workload)
	runner.files = map[string]map[string][]byte{
		"": {protocol.AgentPath: agent}, "agent:v1": {protocol.AgentPath: agent},
		"registry.k8s.io/provider-aws/cloud-controller-manager:" + awsccm.Version: {"/bin/aws-cloud-controller-manager": ccmProgram},
	}
	log := runner.run(pod)

	for _, described := range nodes {
		var node corev1.Node
		s.eventually(func() string {
			node = corev1.Node{}
			k.get(&node, "node", described.NodeName)
			if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == kube.UninitializedTaint }) || len(node.Status.Addresses) == 0 {
				return node.Name + " is not initialised"
			}
			return ""
		})
		instance := account.instance(described)
		zone := *instance.Placement.AvailabilityZone
		s.same(node.Spec.ProviderID, "aws:///"+zone+"/"+*instance.InstanceId)
		s.same(fmt.Sprint(node.Labels[corev1.LabelTopologyRegion], " ", node.Labels[corev1.LabelTopologyZone], " ", node.Labels[corev1.LabelInstanceTypeStable]),
			fmt.Sprint(awsRegion, " ", zone, " ", instance.InstanceType))
		s.holds(fmt.Sprint(node.Status.Addresses), "{InternalIP "+*instance.PrivateIpAddress+"}")
	}

	s.Log("It makes a load balancer, and deletes that when the cluster is destroyed.")
	// The CCM crashes on moto's classic load balancers, which lack AWS's default health check.
	k.feed(`{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {service.beta.kubernetes.io/aws-load-balancer-type: nlb}},
		spec: {type: LoadBalancer, ports: [{port: 80}]}}`, "create", "-f", "-")
	s.eventually(func() string {
		if k.do("get", "service", "web", "-o", "jsonpath={.status.loadBalancer.ingress}") == "" {
			return "the Service has no address"
		}
		return ""
	})
	if count := account.balancers(); count != 2 {
		s.Errorf("there are %d load balancers, and not the API server's and the Service's", count)
	}
	s.told()
	s.destroy(c)
	s.same(s.told(EventNotice), "")
	if count := account.balancers(); count != 0 {
		s.Errorf("%d load balancers are left", count)
	}
	text, err := os.ReadFile(log)
	s.check(err)
	s.holds(string(text), "Deleted load balancer")
	s.lacks(string(text), "is forbidden", "AccessDenied", "UnauthorizedOperation", "ec2imds")
}

// awsAccount reads moto back with AWS's own SDK.
type awsAccount struct {
	aws.Config
	site *site
}

// startMoto leaves an administrator's keys in the environment, and no others in reach.
func (s *site) startMoto() (*moto.Server, awsAccount) {
	server, err := moto.Start(s.Context())
	s.check(err)
	s.Cleanup(server.Stop)
	keys, err := server.AddUser(s.Context(), "admin", `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}`)
	s.check(err)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			s.Setenv(name, "")
		}
	}
	none := filepath.Join(s.dir, "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
		"AWS_ACCESS_KEY_ID": keys.ID, "AWS_SECRET_ACCESS_KEY": keys.Secret,
	} {
		s.Setenv(name, value)
	}
	return server, awsAccount{aws.Config{Region: awsRegion, BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider(keys.ID, keys.Secret, "")}, s}
}

func (a awsAccount) instance(node abi.BootstrapResponse) ec2types.Instance {
	found, err := ec2.NewFromConfig(a.Config).DescribeInstances(a.site.Context(), &ec2.DescribeInstancesInput{
		Filters: []ec2types.Filter{{Name: new("private-ip-address"), Values: []string{node.NodeIP}}},
	})
	a.site.check(err)
	if len(found.Reservations) != 1 {
		a.site.Fatalf("%d instances have the address %s", len(found.Reservations), node.NodeIP)
	}
	return found.Reservations[0].Instances[0]
}

// roleOf returns the keys that the metadata service would give on a machine.
func (a awsAccount) roleOf(node abi.BootstrapResponse) credentials.StaticCredentialsProvider {
	ctx := a.site.Context()
	profile, err := iam.NewFromConfig(a.Config).GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{
		InstanceProfileName: new(filepath.Base(*a.instance(node).IamInstanceProfile.Arn)),
	})
	a.site.check(err)
	session, err := sts.NewFromConfig(a.Config).AssumeRole(ctx, &sts.AssumeRoleInput{RoleArn: profile.InstanceProfile.Roles[0].Arn, RoleSessionName: new("machine")})
	a.site.check(err)
	keys := session.Credentials
	return credentials.NewStaticCredentialsProvider(*keys.AccessKeyId, *keys.SecretAccessKey, *keys.SessionToken)
}

func (a awsAccount) balancers() int {
	found, err := elb.NewFromConfig(a.Config).DescribeLoadBalancers(a.site.Context(), &elb.DescribeLoadBalancersInput{})
	a.site.check(err)
	return len(found.LoadBalancers)
}

func (s *site) resolveToLoopback(address string) {
	name, _, err := net.SplitHostPort(address)
	s.check(err)
	hosts := filepath.Join(s.dir, "hosts")
	s.check(os.WriteFile(hosts, []byte("127.0.0.1 localhost "+name+"\n"), 0o644))
	s.bind(hosts, "/etc/hosts")
}

// describeNodes returns what the plugin would have each kubelet told, the control plane's first.
func (s *site) describeNodes(c *Cluster) (nodes []abi.BootstrapResponse) {
	d, err := c.look(s.Context(), ChangeOptions{})
	s.check(err)
	defer d.end()
	for _, machine := range d.state.Roster.Machines {
		node, err := provision.Describe(s.Context(), d.plugin, abi.BootstrapRequest{
			Cluster: d.state.Cluster, Machine: machine.Machine, Mode: abi.ModeJoin, Resources: d.nodes.Infrastructure.Resources(machine.Name),
		})
		s.check(err)
		nodes = append(nodes, node)
	}
	return nodes
}

// register makes a Node as a kubelet with --cloud-provider=external does.
func (k kubernetes) register(node abi.BootstrapResponse) {
	k.feed(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %q, annotations: {alpha.kubernetes.io/provided-node-ip: %q}},
		spec: {providerID: %q, taints: [{key: %s, value: "true", effect: NoSchedule}]}, status: {conditions: [{type: Ready, status: "True"}]}}`,
		node.NodeName, node.NodeIP, node.ProviderID, kube.UninitializedTaint), "create", "-f", "-")
}
