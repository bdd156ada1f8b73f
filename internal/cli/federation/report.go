package federation

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/checklist"
	"github.com/rcadm/rcadm/pkg/client"
)

// reportChecks prints a trial's checks with some facts under them, and exits 8 if a check failed.
func reportChecks[Report any](
	ctx context.Context, out *ui.Printer, report *Report, checks checklist.List, facts ...ui.Field,
) error {
	// The list is the report's own, so its JSON gets these fixes too.
	for i, check := range checks {
		checks[i].Fix = cmp.Or(kit.FlagHint(check.Remedy, ""), check.Fix)
	}
	return kit.Gate(checks.Passed(), out.Print(ctx, report, func() { showChecks(out, checks, facts) }))
}

func showChecks(out *ui.Printer, checks checklist.List, facts []ui.Field) {
	if out.Quiet() {
		didNotFail := func(check checklist.Check) bool { return check.Status != checklist.Fail }
		ui.List(out, slices.DeleteFunc(slices.Clone(checks), didNotFail), checkFields)
		return
	}
	ui.List(out, checks, checkFields)
	var fixes []ui.Field
	for _, check := range checks {
		if check.Fix != "" {
			fixes = append(fixes, ui.Field{Label: "Fix " + check.Name, Value: ui.Text(check.Fix), Wrap: true})
		}
	}
	for _, block := range [][]ui.Field{fixes, facts} {
		if len(block) > 0 {
			out.Line()
			out.Fields(block...)
		}
	}
	out.Note("%d passed, %d warned, %d failed.",
		checks.Count(checklist.Pass), checks.Count(checklist.Warn), checks.Count(checklist.Fail))
}

func checkFields(check checklist.Check) []ui.Field {
	tones := map[checklist.Status]ui.Tone{checklist.Pass: ui.Good, checklist.Warn: ui.Caution, checklist.Fail: ui.Bad}
	return []ui.Field{
		{Label: "Check", Value: ui.Text(check.Name)},
		{Label: "Status", Value: ui.Cell{Text: string(check.Status), Tone: tones[check.Status]}},
		{Label: "Detail", Value: ui.Text(check.Detail), Wrap: true},
	}
}

func roleField(roleARN string) ui.Field {
	return ui.Field{Label: "Role ARN", Value: ui.Cell{Text: roleARN, Tone: ui.Strong}}
}

func restartFlag(flags *pflag.FlagSet, options *client.SettingOptions) {
	flags.BoolVar(&options.Restart, "restart", false,
		"restart MinIO if the change needs that, and wait until it is back")
}

// reportRestart says whether a change to a plugin or provider is in force, and what it does to credentials.
func reportRestart(ctx context.Context, out *ui.Printer, admin *client.Client, change client.SettingChange) {
	if change.Effect != "" {
		out.Warn("%s", change.Effect)
	}
	if change.Restarted {
		out.Done(true, "Restarted %s.", admin.Endpoint())
		return
	}
	if !change.RestartRequired {
		return
	}
	product, _ := admin.Product(ctx) // The change has found it out.
	if backend.Unversioned(product).Settings.RestartsItself {
		out.Warn("%s uses and reports the old setting until it restarts; repeat this with --restart", product.Title())
	} else {
		out.Warn("%s uses the old setting until it is restarted", product.Title())
	}
}

func setByField(fixed bool) ui.Field {
	if fixed {
		return ui.Field{Label: "Set by", Value: ui.Text("environment")}
	}
	return ui.Field{Label: "Set by", Value: ui.Text("request")}
}

// reportRemoval prints what came of removing a setting of which a server has at most one.
func reportRemoval(
	ctx context.Context, out *ui.Printer, admin *client.Client, what string, change client.SettingChange,
) error {
	return out.Print(ctx, change, func() { describeRemoval(ctx, out, admin, what, change) })
}

func describeRemoval(
	ctx context.Context, out *ui.Printer, admin *client.Client, what string, change client.SettingChange,
) {
	if change.Changed {
		out.Done(true, "Removed the %s.", what)
	} else {
		out.Done(false, "There is no %s.", what)
	}
	reportRestart(ctx, out, admin, change)
}
