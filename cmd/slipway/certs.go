package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func certsCommand() *cli.Command {
	return &cli.Command{
		Name:        "certs",
		Usage:       "check or renew the certificates, or replace the CAs",
		Subcommands: []*cli.Command{traced(certsCheckCommand()), traced(certsRenewCommand()), traced(rotateCACommand())},
	}
}

func certsCheckCommand() *cli.Command {
	type report struct {
		Certificates []host.Certificate `json:"certificates"`
	}
	var output jsonOf[report]
	return &cli.Command{
		Name:  "check",
		Usage: "list every certificate, and fail if one is near its expiry or cannot be read",
		Flags: []cli.Flag{
			outputFlag(output),
			&cli.DurationFlag{Name: "within", Value: host.DefaultExpiryMargin, Usage: "fail if one expires within this `DURATION`"},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			if c.Duration("within") <= 0 {
				return errors.New("--within must be longer than zero, such as 720h")
			}
			all, err := cluster.Certificates(c.Context, host.CertificateOptions{Within: c.Duration("within")})
			if err != nil {
				return err
			}
			if wantsJSON(c) {
				err = output.print(&report{all})
			} else {
				err = printCertificates(all)
			}
			return cmp.Or(err, certificateProblems(all))
		}),
	}
}

func printCertificates(all []host.Certificate) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "MACHINE\tCERTIFICATE\tEXPIRES\tSTATUS")
	for _, certificate := range all {
		expires := "-"
		if !certificate.Expires.IsZero() {
			expires = certificate.Expires.UTC().Format(time.DateOnly)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", cmp.Or(certificate.Machine, "-"), certificate.Name, expires, cmp.Or(certificate.Problem, "ok"))
	}
	return table.Flush()
}

func certificateProblems(all []host.Certificate) error {
	var count int
	var mends []string
	var advice string
	for _, certificate := range all {
		if certificate.Problem == "" {
			continue
		}
		if count++; !slices.Contains(mends, certificate.Mend) {
			mends, advice = append(mends, certificate.Mend), advice+"; "+certificate.Mend
		}
	}
	if count == 0 {
		return nil
	}
	return fmt.Errorf("there is a problem with %d of the %d listed%s", count, len(all), advice)
}

func certsRenewCommand() *cli.Command {
	return &cli.Command{
		Name:  "renew",
		Usage: "renew the certificates, also once they have expired",
		Flags: []cli.Flag{yesFlag(), outputFlag(planJSON), waitFlag()},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			run := newChange(c, progress, "Renew the certificates of "+cluster.Name())
			plan, err := cluster.RenewCertificates(run.ctx, run.options())
			return run.finish(plan, err, func(took time.Duration) string {
				return fmt.Sprintf("The certificates of %s are renewed, after %s.", cluster.Name(), took)
			})
		}),
	}
}

func rotateCACommand() *cli.Command {
	return &cli.Command{
		Name:  "rotate-ca",
		Usage: "replace the CAs, which ends every kubeconfig issued so far",
		Flags: []cli.Flag{
			yesFlag(), outputFlag(planJSON), waitFlag(),
			untilFlag("stop after", "trust", "sign"),
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			run := newChange(c, progress, "Rotate the CAs of "+cluster.Name())
			plan, err := cluster.RotateCA(run.ctx, host.RotateCAOptions{ChangeOptions: run.options(), Until: c.String("until")})
			return run.finish(plan, err, func(took time.Duration) string {
				const goOn = "Then `slipway certs rotate-ca` goes on."
				switch c.String("until") {
				case "trust":
					return fmt.Sprintf("%s trusts its new CAs, after %s. Restart your pods that call the Kubernetes API, and get a `slipway kubeconfig` that trusts them too. %s", cluster.Name(), took, goOn)
				case "sign":
					return fmt.Sprintf("%s signs with its new CAs, after %s. Replace every kubeconfig with one from `slipway kubeconfig`. %s", cluster.Name(), took, goOn)
				}
				return fmt.Sprintf("%s has new CAs, after %s, and refuses the old ones' kubeconfigs. `slipway kubeconfig` gives you a new one.\n"+
					"Restart those of your pods that call the Kubernetes API and are older than the rotation, and take a new `slipway backup`.", cluster.Name(), took)
			})
		}),
	}
}
