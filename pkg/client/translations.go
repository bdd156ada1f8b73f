package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// After a copy between two products, a server holds translations of the files that its users keep. Saving such a file
// over its translation would drop the Denies and pins that were added, so that is refused where it widens access.
// A document that is known to be written for this server, such as TranslatePolicy returns, is saved "as written".

// TranslatePolicy returns a document that was written for some kind of server as this one is to hold it.
func (c *Client) TranslatePolicy(
	ctx context.Context, kind translate.Kind, document *policy.Document, writtenFor *backend.Server,
) (translate.Translation, error) {
	server, err := c.Server(ctx)
	switch {
	case err != nil || writtenFor.IsKindOf(server):
		return translate.Translation{Document: document}, err
	case kind == translate.KindKey:
		return translate.Narrowing(document, writtenFor, server, time.Time{})
	default:
		return translate.Policy(document, writtenFor, server, time.Time{})
	}
}

// checkKeepsTranslation refuses a document that would widen access by undoing the translation of a stored one.
func (c *Client) checkKeepsTranslation(
	ctx context.Context, kind translate.Kind, name string, stored, stated *policy.Document,
) error {
	server, err := c.traits(ctx)
	if err != nil || !translate.NewRecognizer(server).WidensByUndoing(kind, name, stored, stated, time.Time{}) {
		return err
	}
	return iam.Errorf(iam.Conflict,
		"the document would allow more by dropping what a copy may have added, such as a pin or a Deny, from the %s %s",
		kind, name).
		WithHint("Translate it first or, if you mean to drop that, save it as written.").
		WithRemedy(iam.RemedyNameWrittenFor, string(server.Product))
}

// checkHasNoCopy refuses to change a policy for only some of those who held it before a move.
func (c *Client) checkHasNoCopy(ctx context.Context, stored iam.Policy) error {
	if !translate.HasGuard(stored.Document) {
		return nil // A holder gets a copy only to be spared a guard.
	}
	policies, err := c.Policies(ctx)
	if errors.Is(err, iam.Failed) {
		return nil // A server that cannot list its policies must still let the broken one be replaced.
	}
	at := slices.IndexFunc(policies, func(other iam.Policy) bool {
		original, _ := translate.StandsFor(other.Name)
		return original == stored.Name
	})
	if at < 0 {
		return unlessDenied(err)
	}
	return iam.Errorf(iam.Conflict, "a move gave some holders of %s its copy %s, which would stay as it is",
		stored.Name, policies[at].Name).
		WithHint("Attach %s in place of the copy and remove that, or use a manifest that lists its holders.", stored.Name)
}

// checkHoldsNoCopyOf is for a script that was written before a move between servers, and would revoke nothing.
func (a Attachments) checkHoldsNoCopyOf(originals []string) error {
	for _, name := range a.Policies {
		if original, _ := translate.StandsFor(name); slices.Contains(originals, original) {
			return iam.Errorf(iam.Conflict, "the %s does not have %s, but still has its copy %s", a.Holder, original, name).
				WithHint("A move from another server gave it that name. All else is done, so detach that one.")
		}
	}
	return nil
}

// Caveats says where a copy that the holder keeps may stand in for what was detached.
func (a Attachments) Caveats() []string {
	var caveats []string
	for _, name := range a.Policies {
		if original, _ := translate.StandsFor(name); translate.IsHoldersCopy(name) && len(a.Detached) > 0 {
			caveats = append(caveats, fmt.Sprintf("if a move made %s, its Deny spares what the %s had from other "+
				"policies, such as destroying versions; to end that, attach %s in its place", name, a.Holder, original))
		}
	}
	return caveats
}

// checkDropsNoCarriedDeny is for a script that was written when that Deny was the bucket's, and so does not name it.
func (c *Client) checkDropsNoCarriedDeny(ctx context.Context, change Attachments) error {
	if len(change.Policies) == 0 {
		return nil
	}
	return forEach(ctx, change.Detached, func(ctx context.Context, _ int, name string) error {
		if translate.CarriedFrom(name) == "" {
			return nil
		}
		carried, err := c.Policy(ctx, name)
		switch {
		case errors.Is(err, iam.NoSuchPolicy), err == nil && !carried.Document.HasDeny():
			return nil
		case unlessDenied(err) != nil:
			return err
		}
		return iam.Errorf(iam.Conflict,
			"the %s would lose %s, in which a move may have put a Deny of a bucket's policy", change.Holder, name).
			WithHint("Name it too or, if you mean to lift that Deny, detach it first.")
	})
}
