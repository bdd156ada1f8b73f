package kit

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"syscall"

	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Delivery is new credentials in each of the forms that a command can give them.
type Delivery[Result any] struct {
	To          *Destination
	Credentials secretfile.Credentials
	// Generated is true for a lasting secret that nobody has unless it is delivered.
	Generated bool
	// Result returns the JSON result, with or without the secrets.
	Result func(withSecrets bool) Result
	// Show prints the result for people.
	Show func(Result)
}

// WhyDiscarded completes a message about a secret that nobody would see.
const WhyDiscarded = "stdout is discarded, or --jq leaves it out"

// Prepare fails unless Deliver will succeed and lose nothing. It follows Destination.Open, and precedes the request
// that makes the secret work.
func (d *Delivery[Result]) Prepare(ctx context.Context) error {
	to := d.To
	if d.Generated && !to.IsFile() && d.isDiscarded(ctx) {
		return iam.Errorf(iam.InvalidInput, "the new secret would be lost: %s", WhyDiscarded).
			WithHint("Nothing was made. Print .secretKey, or pass --out FILE.")
	}
	SurviveClosedPipes()
	// After a hang-up the few steps that remain either deliver the secret or withdraw it.
	signal.Ignore(syscall.SIGHUP)
	if err := to.locate(ctx, &d.Credentials); err != nil {
		return err
	}
	if !to.IsFile() {
		_, err := to.target.Render(d.Credentials)
		return err
	}
	held, err := to.target.Read()
	if err != nil {
		return err
	}
	if err := to.checkHeld(ctx, held, &d.Credentials); err != nil {
		return err
	}
	if d.Credentials.SessionToken != "" {
		return to.target.Check(d.Credentials)
	}
	if err := d.keepStaged(ctx, held); err != nil {
		return err
	}
	err = to.reservation.Stage(to.target, d.Credentials)
	to.staged = err == nil
	return err
}

// keepStaged sets aside a working secret that another command staged, since staging would replace its only copy.
func (d *Delivery[Result]) keepStaged(ctx context.Context, held secretfile.Credentials) error {
	staged := d.To.target.Staged()
	if staged.SecretKey == held.SecretKey || staged.AccessKey == d.Credentials.AccessKey {
		return nil
	}
	if works, err := d.To.Works(ctx, staged); !works {
		return err
	}
	kept, err := d.To.reservation.KeepStaged(d.To.target, d.To.env.Now())
	if err == nil {
		d.To.env.UI.Warn("an interrupted run left the secret of %s, which works; it is in %s", staged.AccessKey, kept)
	}
	return err
}

func (d *Delivery[Result]) isDiscarded(ctx context.Context) bool {
	return d.To.env.UI.Discards(ctx, d.Result(true), d.Result(false))
}

// Deliver prints or saves the credentials. If the file cannot be written after all, it prints them instead.
func (d *Delivery[Result]) Deliver(ctx context.Context) error {
	to, out := d.To, d.To.env.UI
	to.env.Mask(d.Credentials.SecretKey, d.Credentials.SessionToken)
	if !to.IsFile() {
		err := d.printCredentials(ctx)
		to.Delivered = out.Flush() == nil
		return err
	}
	before, _ := to.target.Read() // If it cannot be read, saving fails.
	if err := d.save(); err != nil {
		return d.printInstead(ctx, err)
	}
	to.Delivered, to.Saved = true, true
	var err error
	if to.env.PrintsResult() {
		err = d.print(ctx, false)
	}
	d.describeFile(before)
	return err
}

// describeFile says where the credentials went, and whether the endpoint beside them may not be the expected one.
func (d *Delivery[Result]) describeFile(before secretfile.Credentials) {
	written, out := d.To.target, d.To.env.UI
	written.Owner.AccessKey = d.Credentials.AccessKey
	if name := written.EntryName(); name != "" {
		out.Note("Wrote the credentials to %s, as %s.", written.Path, name)
	} else {
		out.Note("Wrote the credentials to %s.", written.Path)
	}
	held, _ := written.Read() // It has just been written.
	switch {
	case held.Endpoint != "" && held.Endpoint != cmp.Or(written.Endpoint, d.Credentials.Endpoint):
		out.Note("It keeps its endpoint, %s; --out-endpoint gives another.", held.Endpoint)
	case before.IsLasting() && before.Endpoint != "" && before.Endpoint != held.Endpoint && written.Endpoint == "":
		out.Warn("its endpoint was %s, beside a key that may be another server's, and is now %s; "+
			"--out-endpoint gives another", before.Endpoint, held.Endpoint)
	}
}

func (d *Delivery[Result]) save() error {
	to, out := d.To, d.To.env.UI
	result, err := json.MarshalIndent(d.Result(true), "", "  ")
	if err != nil {
		return err
	}
	d.Credentials.Result = string(result)
	if to.keepsCopy {
		kept, err := to.reservation.KeepCopy(to.target, to.env.Now())
		if err != nil {
			return err
		}
		out.Warn("%s held other credentials, so it is kept as it was in %s", to.target.Path, kept)
	}
	if to.target.LeavesOldSecret(d.Credentials) {
		out.Warn("another entry of %s keeps the old secret", to.target.Path)
	}
	before, _ := os.Stat(to.target.Path) // A file that is missing has no mode to lose.
	if err := to.reservation.Deliver(to.target, d.Credentials); err != nil {
		return err
	}
	after, _ := os.Stat(to.target.Path)
	if before != nil && after != nil && before.Size() > 0 && before.Mode() != after.Mode() {
		out.Note("Everybody could read %s, so it has the mode 0600. A mode that you give it from here on stays.",
			to.target.Path)
	}
	return nil
}

func (d *Delivery[Result]) printInstead(ctx context.Context, failure error) error {
	if d.isDiscarded(ctx) || d.print(ctx, true) != nil {
		return failure
	}
	// Somebody has the secret, so the next run must not take it for an orphan's.
	d.To.reservation.Unstage(d.To.target)
	d.To.Delivered = true
	return iam.AsError(failure).WithHint("The credentials were printed instead.")
}

func (d *Delivery[Result]) printCredentials(ctx context.Context) error {
	if d.To.target.Format == secretfile.JSON {
		return d.print(ctx, true)
	}
	content, err := d.To.target.Render(d.Credentials)
	if err != nil {
		return err
	}
	return d.To.env.UI.Raw(content)
}

func (d *Delivery[Result]) print(ctx context.Context, withSecrets bool) error {
	result := d.Result(withSecrets)
	return d.To.env.UI.Print(ctx, result, func() { d.Show(result) })
}

// SurviveClosedPipes turns the death of stdout's reader into a failed write, so that a new secret can be withdrawn.
func SurviveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }

// Withdrawn explains the failure to deliver a generated secret, given how the removal of its owner went.
func Withdrawn(failure, removal error, noun, name string) error {
	if removal != nil {
		return iam.AsError(failure).WithHint("The secret is lost. Remove what it belongs to with: %s",
			shell.CommandOn(noun+" remove", name))
	}
	return iam.AsError(failure).WithHint("The secret was lost, so the %s %s has been removed again.", noun, name)
}

// SecretField shows a secret, or says that it went to the file.
func SecretField(label, secret string) ui.Field {
	if secret == "" {
		return ui.Field{Label: label, Value: ui.Cell{Text: "(in the file)", Tone: ui.Muted}}
	}
	return ui.Field{Label: label, Value: ui.Cell{Text: secret, Tone: ui.Strong}}
}

// SecretIf returns the secret if it is to be shown, and otherwise "".
func SecretIf(shown bool, secret string) string {
	if shown {
		return secret
	}
	return ""
}
