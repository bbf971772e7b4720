enable f16;
struct Cell { place: vec3 <f32>, weight: f32 , turn: mat3x3 <f32>, tags: array< u32 , 3 >, }
struct Settings { scale: vec4 < f32 >, turn: mat2x2 < f32 >, count: i32 , }
@group(0) @binding(0) var< storage , read_write> cells: array<Cell>;
@group(0) @binding(1) var< uniform > settings: Settings;
@group(0) @binding(2) var< storage , read_write> total: atomic<u32>;
@group(0) @binding(3) var< storage , read_write> out: array< f32 >;
var< workgroup > tile: array< vec2 < i32 >, 64 >;
var< private > seen: array< u32 , 4 >;
override limit : u32 = 3 ;

fn bump(place: ptr< function , u32>, by: u32) -> u32 {
    (*place) += by / 2 ;
    if by > 31 { return (*place) << by; }
    return (*place) % by;
}

@compute @workgroup_size( 4 , 2 )
fn main(@builtin(local_invocation_index) i : u32) {
    var a = u32( f32 ( i ) * f32 ( 3 ));
    var b = u32( min ( i32 ( a ), i32 ( 255 )));
    var v = vec3 ( f32 ( i ));
    var m = cells[ i ].turn;
    tile[ i + 1 ] = vec2 ( i32 ( a ) - i32 ( b ));
    workgroupBarrier() ;
    for (var k = 0u; k < limit ; k += 1 ) {
        switch k ^ a {
            case 0 , 4 : { continue ; }
            case 2 : { b |= bump(& a , k); break ; }
            default: { seen[ k * b ] = u32( tile[ a & 3 ]. y >> 1 ); }
        }
        loop {
            v = normalize ( m * v + vec3 ( 0.5 ));
            if dot ( v , v ) <= 1 || b == 0 { break ; }
            continuing { b >>= 1 ; break if a != b ; }
        }
    }
    out[ 0 ] = f32 ( abs ( vec4 < i32 >( vec4 ( a )) % vec4 < i32 >( vec4 ( b ))). x );
    out[ 1 ] = f32 ( clamp ( vec2 < f32 >( vec2 ( a )), vec2 < f32 >(), settings.scale. xy ). y );
    out[ 2 ] = f32 ( determinant ( transpose (settings.turn) * mat2x2 < f32 >()));
    out[ 3 ] = f32 ( max ( u32 ( a ) - u32 ( b ), countOneBits ( u32 (settings.count))));
    out[ a ] = f32 ( bitcast< u32 >( sqrt (out[ b ])) + u32 (arrayLength(&out)));
    cells[ b ].tags[ a ] = atomicAdd (&total, seen[ 1 ]);
    cells[ a ] = Cell( v . zyx , length ( v ), m + m , cells[ 2 ].tags);
}
