package gauss

// These tables are parameters of Falcon. Their values are those of the Falcon
// Project's reference implementation (MIT licence).

// rcdt is the reverse cumulative distribution of the half-Gaussian with
// deviation sigmaMax, scaled by 2⁷² (Table 3.1).
var rcdt = [18]struct{ hi, lo uint64 }{
	{0xA3, 0xF7F42ED3AC391802},
	{0x54, 0xD32B181F3F7DDB82},
	{0x22, 0x7DCDD0934829C1FF},
	{0x0A, 0xD1754377C7994AE4},
	{0x02, 0x95846CAEF33F1F6F},
	{0x00, 0x774AC754ED74BD5F},
	{0x00, 0x1024DD542B776AE4},
	{0x00, 0x01A1FFDC65AD63DA},
	{0x00, 0x001F80D88A7B6428},
	{0x00, 0x0001C3FDB2040C69},
	{0x00, 0x000012CF24D031FB},
	{0x00, 0x000000949F8B091F},
	{0x00, 0x00000003665DA998},
	{0x00, 0x000000000EBF6EBB},
	{0x00, 0x00000000002F5D7E},
	{0x00, 0x0000000000007098},
	{0x00, 0x00000000000000C6},
	{0x00, 0x0000000000000001},
}

// expPolynomial approximates e^(−x) on [0, ln 2]. It holds the magnitudes of
// the coefficients, highest degree first, scaled by 2⁶³. Their signs alternate.
// It is the list C of Algorithm 13.
var expPolynomial = [13]uint64{
	0x00000004741183A3,
	0x00000036548CFC06,
	0x0000024FDCBF140A,
	0x0000171D939DE045,
	0x0000D00CF58F6F84,
	0x000680681CF796E3,
	0x002D82D8305B0FEA,
	0x011111110E066FD0,
	0x0555555555070F00,
	0x155555555581FF00,
	0x400000000002B400,
	0x7FFFFFFFFFFF4800,
	0x8000000000000000,
}

// keyZero is the chance that a draw for a key is zero, scaled by 2⁶³.
const keyZero = 1283868770400643928

// keyTail holds the chances that any other draw's magnitude exceeds 1, 2, 3 and
// so on, scaled by 2⁶³.
var keyTail = [25]uint64{
	6416574995475331444,
	4078260278032692663,
	2353523259288686585,
	1227179971273316331,
	575931623374121527,
	242543240509105209,
	91437049221049666,
	30799446349977173,
	9255276791179340,
	2478152334826140,
	590642893610164,
	125206034929641,
	23590435911403,
	3948334035941,
	586753615614,
	77391054539,
	9056793210,
	940121950,
	86539696,
	7062824,
	510971,
	32764,
	1862,
	94,
	4,
}
