// Objective-C: message sends of every kind of result, blocks, properties and exceptions.
typedef struct { double x, y, width, height; } Rect;

__attribute__((objc_root_class))
@interface Shape {
  id owner;
}
@property(copy) id name;
@property Rect frame;
+ (instancetype)alloc;
- (instancetype)init;
- (double)area;
- (long double)preciseArea;
- (void)scale:(float)factor flip:(signed char)flip;
- (void)log:(const char *)format, ...;
- (void)each:(void (^)(int))visit;
@end

@interface Square : Shape
@end

@implementation Square
- (double)area { return [super area] + self.frame.width + [super frame].height; }
@end

double measure(Shape *other) {
  Shape *shape = [[Square alloc] init];
  __block int total = 0;
  [shape scale:2 flip:1];
  [shape log:"%f", 1.5f];
  [shape each:^(int side) { total += side; }];
  @try {
    @synchronized(other) { shape.name = other.name; }
  } @catch (id error) {
    @throw;
  }
  return [shape area] + [other preciseArea] + total;
}
