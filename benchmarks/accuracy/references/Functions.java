// Print each named function in the given files, using the Java compiler's parser.
// The output has the same format as that of functions.js.
import com.sun.source.tree.*;
import com.sun.source.util.*;
import javax.tools.*;

class Functions {
  public static void main(String[] paths) throws Exception {
    var compiler = ToolProvider.getSystemJavaCompiler();
    var files = compiler.getStandardFileManager(null, null, null).getJavaFileObjects(paths);
    var task = (JavacTask) compiler.getTask(null, null, diagnostic -> {}, null, null, files);
    var positions = Trees.instance(task).getSourcePositions();
    for (var unit : task.parse()) {
      new TreeScanner<Void, String>() {
        void printFunction(String className, Object name, Tree tree) {
          var lineMap = unit.getLineMap();
          System.out.printf(
              "[\"%s\", \"%s\", \"%s\", %d, %d]%n", unit.getSourceFile().getName(), className,
              name, lineMap.getLineNumber(positions.getStartPosition(unit, tree)),
              lineMap.getLineNumber(positions.getEndPosition(unit, tree) - 1));
        }

        public Void visitClass(ClassTree tree, String className) {
          return super.visitClass(tree, tree.getSimpleName().toString());
        }

        public Void visitMethod(MethodTree tree, String className) {
          var name = tree.getName().contentEquals("<init>") ? className : tree.getName();
          if (tree.getBody() != null) printFunction(className, name, tree);
          return super.visitMethod(tree, className);
        }

        public Void visitVariable(VariableTree tree, String className) {
          if (tree.getInitializer() instanceof LambdaExpressionTree lambda) {
            printFunction("", tree.getName(), lambda);
          }
          return super.visitVariable(tree, className);
        }
      }.scan(unit, "");
    }
  }
}
