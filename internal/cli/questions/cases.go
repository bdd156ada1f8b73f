package questions

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/ascode"
	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/manifest"
)

type testOptions struct {
	path     string
	manifest []string
	servers  []*backend.Server
}

// TestCommand returns "rcadm policy test".
func TestCommand(env *kit.Env) *cobra.Command {
	var options testOptions
	command := &cobra.Command{
		Use:   "test CASES.yaml",
		Short: "Check expected verdicts, without a server",
		Long: `Check a file of requests and their expected verdicts against policy files or a manifest. It exits 8 if
any verdict differs.

  manifest: iam.yaml          # or policies: [read.json], here or in a case
  for: [minio, rustfs]        # default: these two and rcadm
  cases:
    - as: spark/etl           # or anonymous: true
      action: s3:GetObject
      resource: s3://ledger/q1.csv
      context: {aws:SourceIp: 10.0.0.7}
      expect: allow           # or deny`,
		Example: "  rcadm policy test cases.yaml",
		Args:    kit.Takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			options.path = args[0]
			return testCases(command.Context(), env, options)
		},
	}
	kit.ServersFlag(command.Flags(), &options.servers, "for",
		"the `SERVERS` to judge as, in place of the file's: "+kit.ServerNames)
	ascode.ManifestFlag(command.Flags(), &options.manifest, "the `MANIFEST` to test, in place of the file's")
	return command
}

func testCases(ctx context.Context, env *kit.Env, options testOptions) error {
	file := kit.FileName(options.path)
	text, err := env.Input.File("cases", options.path, manifest.MaxSize)
	if err != nil {
		return err
	}
	suite, err := manifest.ParseSuite(text, file)
	if err != nil {
		return err
	}
	against := query.TestOptions{Now: env.Now()}
	if len(options.manifest) == 0 && suite.Manifest != "" {
		options.manifest = []string{suite.Manifest}
	}
	if len(options.manifest) > 0 {
		if against.Manifest, err = ascode.ReadManifest(env, options.manifest); err != nil {
			return err
		}
	}
	if against.Servers, err = chosenServers(env, options.servers); err != nil {
		return err
	}
	report, err := query.Test(suite, against)
	if err != nil {
		return err
	}
	return kit.Gate(report.Passed, env.UI.Print(ctx, report, func() { showCases(env.UI, file, report) }))
}

func showCases(out *ui.Printer, file string, report query.Report) {
	failed := 0
	for _, result := range report.Cases {
		if result.Note != "" {
			out.Warn("%s:%d: %s", file, result.Line, result.Note)
		}
		if result.Passed {
			out.Sentence(ui.Cell{Text: "ok    ", Tone: ui.Good}, ui.Text(result.Name))
			continue
		}
		failed++
		position := ui.Cell{Text: fmt.Sprintf(" (%s:%d)", file, result.Line), Tone: ui.Muted}
		out.Sentence(ui.Cell{Text: "FAIL  ", Tone: ui.Bad}, ui.Text(result.Name), position)
		// Servers that fail for the same reason share a line.
		var reasons []string
		servers := map[string][]string{}
		for _, failure := range result.Failures {
			reason := failure.Summary()
			if servers[reason] == nil {
				reasons = append(reasons, reason)
			}
			servers[reason] = append(servers[reason], failure.Server)
		}
		for _, reason := range reasons {
			out.Indented("      ", ui.Text(strings.Join(servers[reason], ", ")+": "+reason))
		}
	}
	out.Note("%d passed and %d failed, on %s.", len(report.Cases)-failed, failed, strings.Join(report.Servers, ", "))
}
