package front

// FillBuffers makes it seem that other connections have used up the limit.
func (f *Front) FillBuffers() { f.buffered.Add(2 * maxBuffered) }
