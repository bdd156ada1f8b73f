package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// CopyOptions tunes Sync and Import.
type CopyOptions struct {
	Options
	// DryRun returns the plan and writes nothing.
	DryRun bool
	// SkipUnsupported copies the rest even if the target cannot hold everything.
	SkipUnsupported bool
	// AsWritten copies the text of each policy, and does not translate it. Access is compared all the same.
	AsWritten bool
	// AcceptWider goes ahead though somebody gains access on the target, or may.
	AcceptWider bool
	// SourceRoot is the name of the source's root, whose keys go to the target's root.
	// Sync knows it if it reads the source as root.
	SourceRoot string
	// SourceName is what errors call the source of a Sync. It defaults to the endpoint.
	SourceName string
}

// CopyResult is what Sync or Import did or, in a dry run, would do.
type CopyResult struct {
	Outcome
	// Unsupported is left out of the copy.
	Unsupported []Unsupported `json:"unsupported"`
	// OnlyOnTarget lists the users and keys that work on the target, though the source lacks them or has ended them.
	OnlyOnTarget []Entry `json:"onlyOnTarget"`
	// Verified is what was read back and found equal, or nil if the copy did not get that far.
	Verified *Verified `json:"verified"`
}

// Unsupported is an entry that the target cannot hold.
type Unsupported struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (u Unsupported) String() string { return fmt.Sprintf("%s %s: %s", u.Kind, u.Name, u.Reason) }

// Sync copies one server's identity, sign-in settings and bucket policies to another, secrets included, and then reads
// the target back to verify it. It creates a bucket only to carry its policy, and copies no object.
// It translates policies, so that everybody may do on the target what they may on the source. The result's Access lists
// what is lost all the same, and a gain stops the copy.
// It only reads the source. It writes in the same safe order as Apply, and can be called again after a failure.
//
// The result is not nil, even with an error, once a dry run has made its plan or a real one has been confirmed.
func Sync(ctx context.Context, from, to *client.Client, options CopyOptions) (*CopyResult, error) {
	var original source
	var bucketsOnSource, bucketsOnTarget serverBuckets
	var target *snapshot
	var signInsOnSource, signInsOnTarget serverSignIns
	err := parallel.All(
		func() (err error) {
			original, err = readSource(ctx, from, options.AllowCleartext)
			if err != nil {
				return fmt.Errorf("reading the secrets of %s: %w", cmp.Or(options.SourceName, from.Endpoint()), err)
			}
			return nil
		},
		func() (err error) {
			target, err = options.readTarget(ctx, to)
			return err
		},
		func() (err error) {
			signInsOnSource, err = readSignIns(ctx, from)
			if len(signInsOnSource.stored) > 0 && err == nil {
				signInsOnTarget, err = readSignInsToChange(ctx, to)
			}
			return err
		},
		func() (err error) {
			bucketsOnSource, err = readSourceBuckets(ctx, from)
			return err
		},
		func() (err error) {
			bucketsOnTarget, err = readAllBuckets(ctx, to, client.AccessDetails())
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	original.buckets = bucketsOnSource
	original.signIns, target.signIns = signInsOnSource, signInsOnTarget
	if err := target.takeBuckets(ctx, bucketsOnTarget, bucketsOnSource); err != nil {
		return nil, err
	}
	return copyTo(ctx, target, original, options)
}

// Import is Sync with a backup as its source. client.ReadExport reads one from the zip of any of the servers.
func Import(ctx context.Context, backup client.Export, to *client.Client, options CopyOptions) (*CopyResult, error) {
	target, err := options.readTarget(ctx, to)
	if err != nil {
		return nil, err
	}
	// A zip does not show the release that made it. Unless it is another product's, it is taken for the target's own
	// backup, which must come back as it was.
	original := source{Export: backup, server: target.server}
	original.withUnseenGroups = namesWhere(backup.Users, func(user iam.User) bool { return user.LDAP })
	if backup.Dialect != "" && !target.server.IsKindOf(backend.Newest(backup.Dialect)) {
		original.server = backend.Newest(backup.Dialect)
	}
	return copyTo(ctx, target, original, options)
}

// source is identity to copy, with its secrets.
type source struct {
	client.Export
	// server is the server on which its policies have the meaning that is to be kept.
	server *backend.Server
	// root is the name of its root, if that is known.
	root string
	// withUnseenGroups holds the DNs of the people whose groups it does not show.
	withUnseenGroups []string
	// A backup has none of the rest.
	directory serverDirectory
	buckets   serverBuckets
	enrolled  enrolment
	signIns   serverSignIns
}

// readSource reads a server's export, since nothing else has the secrets.
func readSource(ctx context.Context, from *client.Client, allowCleartext bool) (source, error) {
	export, err := from.ExportedIdentity(ctx, allowCleartext)
	if err != nil {
		return source{}, err
	}
	server, err := from.Server(ctx)
	if err != nil {
		return source{}, err
	}
	var caller client.Identity
	read := source{Export: export, server: server}
	err = parallel.All(
		func() (err error) { caller, err = from.WhoAmI(ctx); return err },
		func() (err error) {
			read.enrolled, err = readEnrolment(ctx, from, sortedNames(export.Users))
			return err
		},
		func() (err error) {
			read.directory, err = readDirectory(ctx, from, export.HasDirectory)
			return err
		},
		func() (err error) {
			read.withUnseenGroups, err = from.WithUnseenGroups(ctx, maps.Values(export.Users))
			return err
		},
	)
	read.root = rootName(caller)
	return read, err
}

func (o Options) readTarget(ctx context.Context, admin *client.Client) (*snapshot, error) {
	return readSnapshot(ctx, admin, client.StateOptions{AllowCleartext: o.AllowCleartext}, o.Now)
}

func copyTo(ctx context.Context, target *snapshot, original source, options CopyOptions) (*CopyResult, error) {
	original.root = cmp.Or(options.SourceRoot, original.root)
	c, err := planCopy(ctx, target, original, options)
	if err != nil {
		return nil, err
	}
	var refusal error
	if options.SkipUnsupported {
		for _, entry := range c.unsupported {
			c.notes.addf("left out: %s", entry)
		}
	} else {
		refusal = c.unsupportedError()
	}
	if refusal == nil && !options.AcceptWider {
		refusal = c.withSecondFactorError(c.widerError(original.server))
	}
	result := &CopyResult{
		Outcome:     Outcome{Report: c.report(), Pending: []Change{}},
		Unsupported: c.unsupported, OnlyOnTarget: c.onlyOnTarget,
	}
	if options.DryRun {
		return result, refusal
	}
	if refusal != nil {
		return nil, refusal
	}
	if err := c.confirm(ctx); err != nil {
		return nil, err
	}
	result.Outcome, err = newRun(c.plan).execute(ctx)
	result.Access = c.access
	if err != nil {
		return result, err
	}
	result.Verified, err = c.verify(ctx, options.AcceptWider)
	result.Access, result.Exceptions = c.access, append([]string{}, c.exceptions...)
	return result, err
}

// unsupportedError lists what had to be left out. It is nil if nothing was.
func (c *copier) unsupportedError() error {
	if len(c.unsupported) == 0 {
		return nil
	}
	lines := make([]string, len(c.unsupported))
	for i, entry := range c.unsupported {
		lines[i] = entry.String()
	}
	return iam.Errorf(iam.Unsupported,
		"nothing was written, since the target cannot hold:\n%s", strings.Join(lines, "\n")).
		WithHint("Change these at the source, or copy the rest without them.").
		WithRemedy(iam.RemedySkipUnsupported, string(c.remedy))
}
