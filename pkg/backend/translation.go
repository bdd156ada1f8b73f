package backend

// SkipsLegalHold reports whether the server lets an upload set a legal hold without the action for that.
func (s *Server) SkipsLegalHold() bool { return s.Calls.Lookup("s3:PutObject", false).SkipsLegalHold }

// CheckingLegalHold returns the server as it would be without that fault.
func (s *Server) CheckingLegalHold() *Server {
	mended := *s
	checkLegalHoldOfUpload(&mended.Traits)
	return &mended
}

// NarrowedKeysMakeKeys reports whether a key or session may make a key though its own policy does not allow that.
func (s *Server) NarrowedKeysMakeKeys() bool {
	return s.Calls.Lookup(CreateKey, true).DenyOnly != "" && !s.Calls.OwnPolicyMustAllow
}

// ForcingDeletes returns a server whose deletes may purge as it is for those who force them: no Deny of
// s3:DeleteObjectVersion keeps them from destroying versions.
func (s *Server) ForcingDeletes() *Server {
	forced := *s
	forced.Calls.set(Call{Name: "s3:DeleteObjectVersion", Needs: "s3:DeleteObject"})
	return &forced
}

// IsKindOf reports whether two servers are the same product, of any release.
func (s *Server) IsKindOf(other *Server) bool { return s.Product == other.Product }

// UsualSource returns the product from which identity is most often copied to this server.
func (s *Server) UsualSource() Product {
	if s.Product == MinIO {
		return RustFS
	}
	return MinIO
}

// ReadsPoliciesLike reports whether two servers are certain to read every policy in the same way.
func (s *Server) ReadsPoliciesLike(other *Server) bool {
	return s.Product == other.Product && s.Release == other.Release
}
